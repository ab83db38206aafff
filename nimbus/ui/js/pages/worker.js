// One worker process: why it last died, what it uses, its tasks, its log and its threads.

import { ApiError, get, path } from "../api.js";
import { errorsCard, loadErrors } from "../errors.js";
import { COLUMNS, FLOW_COLUMNS, cores, countTile } from "../figures.js";
import { bytes, duration, percent, plural } from "../format.js";
import { history } from "../history.js";
import { to } from "../links.js";
import { logViewer } from "../logs/viewer.js";
import { callouts, card, heading, link, status, tiles } from "../parts.js";
import { table } from "../table.js";
import { threads } from "../threads.js";
import { deathCallout, timeline } from "../timeline.js";
import { about, tabbed } from "./tabbed.js";
import { loadTopology, silenceCallout } from "./topology.js";

const slot = ({ supervisor, port }) => ({ supervisor, port });

function overview(name, address, context) {
  const charts = history(name, { worker: address }, ["tuples", "cpu", "memory", "gc"], context);
  const events = timeline({ topology: name }, context, to.worker(name, address, "timeline"));
  const taskTable = table(context.draw, {
    sortBy: "Busy",
    descending: true,
    none: "It runs only the system's tasks.",
  });
  const taskColumns = [
    { title: "Task", text: true, value: (row) => row.id },
    {
      title: "Component",
      text: true,
      value: (row) => row.component,
      show: (component) => link(to.component(name, component), component),
    },
    COLUMNS.status,
    ...FLOW_COLUMNS,
  ];
  return {
    load: (worker) =>
      Promise.all([
        get(path`topologies/${name}/tasks`, { worker: address }),
        loadErrors(name, { worker: address, limit: 10 }),
        charts.load(),
        events.load({ ...slot(worker), topology: worker.topologyId }),
      ]),
    view([{ tasks }, errors, past, latest], worker) {
      const [figures, process] = [worker.figures ?? {}, worker.process ?? {}];
      return [
        callouts(
          deathCallout(latest, () => to.worker(name, address, "logs"), "Log"),
          silenceCallout(worker.figures),
        ),
        errors.total !== 0 &&
          errorsCard(name, errors, {
            openFirst: errors.errors?.[0].recent && errors.errors[0].level === "fatal",
          }),
        tiles(
          countTile("Received", figures.receive_rate, figures.received),
          countTile("Emitted", figures.emit_rate, figures.emitted),
          [
            "CPU cores",
            cores(process.cpu_cores),
            process.gc_share != null && `${percent(process.gc_share)} of the time in GC`,
          ],
          ["Memory", bytes(process.memory_bytes), "resident"],
          process.heap_used_bytes != null && [
            "Heap",
            bytes(process.heap_used_bytes),
            process.heap_max_bytes && `of ${bytes(process.heap_max_bytes)}`,
          ],
          process.sent_bytes_rate != null && [
            "Network out",
            `${bytes(process.sent_bytes_rate)}/s`,
            `${bytes(process.received_bytes_rate)}/s in`,
          ],
        ),
        charts.view(past),
        card(
          "Tasks",
          taskTable(
            taskColumns,
            tasks.filter((task) => !task.component.startsWith("__") || task.figures?.received > 0),
          ),
        ),
        events.view(latest),
      ];
    },
    close: charts.close,
  };
}

export const worker = ([name = "", address = "", tab], context) =>
  tabbed({
    trail: [
      [name, to.topology(name)],
      [address, to.worker(name, address)],
    ],
    chosen: tab,
    href: (tab) => to.worker(name, address, tab),
    async load() {
      const { id, workers } = await loadTopology(name);
      const worker = workers.find((it) => it.address === address);
      if (worker) return { ...worker, topologyId: id };
      throw new ApiError(404, {
        error: `${name} has no worker at ${address} now. The timeline tells where the worker went, and leads to its log`,
      });
    },
    heading: (it) =>
      heading(`Worker ${address}`, status(it.status), [
        it.uptime_secs != null && `up ${duration(it.uptime_secs)}`,
        plural(it.task_count, "task"),
        ["on supervisor ", link(to.supervisor(it.supervisor), it.host)],
      ]),
    sections: {
      "": ["Overview", () => overview(name, address, context)],
      logs: [
        "Log",
        () => about((it) => ({ ...slot(it), topology: it.topology }), logViewer(context)),
      ],
      threads: ["Threads", () => about(slot, threads(context))],
      timeline: ["Timeline", () => about(slot, timeline({ topology: name }, context))],
    },
  });
