// One supervisor: its slots and workers, its logs and its conf.

import { get, path } from "../api.js";
import { conf } from "../conf.js";
import { WORKER_COLUMNS, cores, processTotal } from "../figures.js";
import { bytes, count, duration, some } from "../format.js";
import { to } from "../links.js";
import { logViewer } from "../logs/viewer.js";
import { callout, callouts, card, heading, link, status, tiles } from "../parts.js";
import { table } from "../table.js";
import { threads } from "../threads.js";
import { timeline } from "../timeline.js";
import { about, alone, tabbed } from "./tabbed.js";

const COLUMNS = WORKER_COLUMNS.toSpliced(1, 0, {
  title: "Topology",
  text: true,
  value: (row) => row.topology,
  show: (name) => link(to.topology(name), name),
});

export const supervisorStatus = ({ error, blacklisted }) =>
  error ? "unhealthy" : blacklisted ? "blacklisted" : "up";

function overview(id, context) {
  const events = timeline({ supervisor: id }, context, to.supervisor(id, "timeline"));
  const workerTable = table(context.draw, { sortBy: "Worker", none: "No worker runs here." });
  return {
    load: () => events.load(),
    view(latest, { workers, ports, error, blacklisted, host }) {
      const free = ports.filter((port) => workers.every((worker) => worker.port !== port));
      const sum = (key) => processTotal(workers, key);
      return [
        callouts(
          error && callout("bad", "Unhealthy", error),
          blacklisted &&
            callout(
              "warn",
              "Blacklisted",
              `${host} gets no new workers until it is taken off the blacklist.`,
            ),
        ),
        tiles(
          [
            "Workers",
            count(workers.length),
            some([...new Set(workers.map((worker) => worker.topology))], 2),
          ],
          ["Free slots", count(free.length), some(free)],
          ["CPU cores", cores(sum("cpu_cores")), "used by its workers"],
          ["Memory", bytes(sum("memory_bytes")), "used by its workers"],
        ),
        card("Workers", workerTable(COLUMNS, workers)),
        events.view(latest),
      ];
    },
  };
}

export function supervisor([id = "", tab], context) {
  // The timeline leads here for the log of a worker, which may have left this supervisor since.
  const { topology, port } = context.query;
  return tabbed({
    trail: [["Supervisor", to.supervisor(id)]],
    chosen: tab,
    href: (tab) => to.supervisor(id, tab),
    load: () => get(path`supervisors/${id}`),
    heading: (it) =>
      heading(`Supervisor ${it.host}`, status(supervisorStatus(it)), [
        `up ${duration(it.uptime_secs)}`,
        it.version,
        it.id,
      ]),
    sections: {
      "": ["Overview", () => overview(id, context)],
      timeline: ["Timeline", () => alone(timeline({ supervisor: id }, context))],
      logs: ["Log", () => about(() => ({ supervisor: id, topology, port }), logViewer(context))],
      threads: ["Threads", () => about(() => ({ supervisor: id }), threads(context))],
      conf: ["Conf", () => conf(path`supervisors/${id}/conf`, context)],
    },
  });
}
