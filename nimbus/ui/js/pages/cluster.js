// The first page: every topology, supervisor and nimbus.

import { get } from "../api.js";
import { conf } from "../conf.js";
import { h } from "../dom.js";
import { COLUMNS } from "../figures.js";
import { count, duration, plural } from "../format.js";
import { to } from "../links.js";
import { logViewer } from "../logs/viewer.js";
import { card, heading, link, meter, sentence, status, tiles } from "../parts.js";
import { table } from "../table.js";
import { threads } from "../threads.js";
import { timeline } from "../timeline.js";
import { supervisorStatus } from "./supervisor.js";
import { alone, tabbed } from "./tabbed.js";

const OWN_TABS = ["timeline", "logs", "threads", "conf"];

const sum = (items, read) => items.reduce((total, item) => total + read(item), 0);
const flag = (tone, href, text) => h("a.pill", { class: tone, href }, text);
const isTroubled = (it) =>
  Boolean(it.workers_down || it.has_errors || it.complaint || it.bottleneck);

function attention(_, { name, workers_down, has_errors, complaint, bottleneck }) {
  return [
    workers_down > 0 && flag("bad", to.topology(name), `${plural(workers_down, "worker")} down`),
    complaint && flag("bad", to.topology(name), "stuck"),
    has_errors && flag("bad", to.topology(name, "errors"), "errors"),
    bottleneck &&
      flag("warn", to.component(name, bottleneck.component), `slow: ${bottleneck.component}`),
  ];
}

const TOPOLOGY_COLUMNS = [
  {
    title: "Name",
    text: true,
    value: (row) => row.name,
    show: (name) => link(to.topology(name), name),
  },
  COLUMNS.status,
  {
    title: "Attention",
    text: true,
    value: (row) => (isTroubled(row) ? "" : null),
    show: attention,
    optional: true,
  },
  {
    title: "Runtime",
    text: true,
    value: (row) => row.runtime,
    show: (runtime, row) => h("span", { title: row.runtime_reason }, runtime),
  },
  COLUMNS.uptime,
  { title: "Workers", value: (row) => row.worker_count, show: count },
  { title: "Tasks", value: (row) => row.task_count, show: count },
  { ...COLUMNS.out, title: "Emitted" },
  COLUMNS.failed,
  COLUMNS.complete,
];

const SUPERVISOR_COLUMNS = [
  {
    title: "Host",
    text: true,
    key: (row) => row.id,
    value: (row) => row.host,
    show: (host, row) => link(to.supervisor(row.id), host),
  },
  { ...COLUMNS.status, value: supervisorStatus },
  { title: "Version", text: true, value: (row) => row.version },
  COLUMNS.uptime,
  {
    title: "Slots used",
    value: (row) => row.slots_used / (row.ports.length || 1),
    show: (share, row) => meter(share, `${row.slots_used} of ${row.ports.length}`),
  },
];

const NIMBUS_COLUMNS = [
  { title: "Address", text: true, value: (row) => row.address },
  { title: "Role", text: true, value: (row) => (row.leader ? "leader" : "follower"), show: status },
  {
    title: "Kind",
    text: true,
    value: (row) => (row.native ? null : "JStorm's own"),
    optional: true,
  },
  COLUMNS.uptime,
];

function overview(context) {
  const events = timeline({}, context, to.cluster("timeline"));
  const topologyTable = table(context.draw, {
    sortBy: "Name",
    none: [
      "No topology is running. Submit one with ",
      h("code", "jstorm jar"),
      " or ",
      h("code", "jstorm submit"),
      ".",
    ],
  });
  const supervisorTable = table(context.draw, {
    sortBy: "Host",
    pageRows: 10,
    none: ["No supervisor is up. Start one with ", h("code", "jstorm supervisor"), "."],
  });
  const nimbusTable = table(context.draw);
  return {
    load: () => events.load(),
    view(latest, { topologies, supervisors, nimbuses }) {
      const usable = supervisors.filter((it) => !it.blacklisted);
      const [slots, used] = [
        sum(usable, (it) => it.ports.length),
        sum(usable, (it) => Math.min(it.slots_used, it.ports.length)),
      ];
      const [troubled, down] = [
        topologies.filter(isTroubled).length,
        sum(topologies, (it) => it.workers_down),
      ];
      const unhealthy = supervisors.filter((it) => it.error).length;
      return [
        tiles(
          [
            "Topologies",
            count(topologies.length),
            troubled
              ? `${troubled} ${troubled === 1 ? "needs" : "need"} attention`
              : "none needs attention",
          ],
          [
            "Workers",
            count(sum(topologies, (it) => it.worker_count)),
            down
              ? `${down} down`
              : plural(
                  sum(topologies, (it) => it.task_count),
                  "task",
                ),
            down && "bad",
          ],
          [
            "Supervisors",
            count(supervisors.length),
            unhealthy
              ? `${unhealthy} unhealthy`
              : plural(new Set(supervisors.map((it) => it.host)).size, "host"),
            unhealthy && "bad",
          ],
          ["Free slots", count(slots - used), `of ${count(slots)}`],
        ),
        card("Topologies", topologyTable(TOPOLOGY_COLUMNS, topologies)),
        h(
          "div.pair",
          card("Supervisors", supervisorTable(SUPERVISOR_COLUMNS, supervisors)),
          card("Nimbus", nimbusTable(NIMBUS_COLUMNS, nimbuses)),
        ),
        events.view(latest),
      ];
    },
  };
}

export const cluster = ([tab], context) =>
  tabbed({
    trail: [],
    chosen: tab,
    href: to.cluster,
    // A nimbus that does not lead, or has lost ZooKeeper, still has a log that says why.
    load: () =>
      get("cluster").catch((error) =>
        error.status === 503 && OWN_TABS.includes(tab)
          ? { failure: error.message }
          : Promise.reject(error),
      ),
    heading: ({ failure, name, version, nimbuses: [leader] = [] }) =>
      failure
        ? heading(`Nimbus ${location.host}`, null, [sentence(failure)])
        : heading(name && name !== "default" ? name : "Cluster", null, [
            version,
            `led by ${leader.address}`,
            `up ${duration(leader.uptime_secs)}`,
          ]),
    sections: {
      "": ["Overview", () => overview(context)],
      timeline: ["Timeline", () => alone(timeline({}, context))],
      logs: ["Nimbus log", () => alone(logViewer(context))],
      threads: ["Threads", () => alone(threads(context))],
      conf: ["Conf", () => conf("conf", context)],
    },
  });
