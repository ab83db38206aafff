// One topology: what needs attention, then its graph, charts, components and workers.

import { actions } from "../actions.js";
import { get, path } from "../api.js";
import { conf } from "../conf.js";
import { h } from "../dom.js";
import { errorCallout, errorsCard, loadErrors } from "../errors.js";
import {
  FLOW_COLUMNS,
  WORKER_COLUMNS,
  cores,
  flowTiles,
  latencyTile,
  processTotal,
} from "../figures.js";
import { bytes, count, duration, plural, some } from "../format.js";
import { graph } from "../graph/view.js";
import { history } from "../history.js";
import { to } from "../links.js";
import {
  callout,
  callouts,
  card,
  filterBox,
  heading,
  link,
  sentence,
  status,
  tiles,
} from "../parts.js";
import { table } from "../table.js";
import { deathCallout, timeline } from "../timeline.js";
import { alone, tabbed } from "./tabbed.js";

const COMPONENTS_WITHOUT_FILTER = 10;

export const loadTopology = (name) => get(path`topologies/${name}`);

/** Says so when figures have stopped coming, or have not begun to. */
export function silenceCallout(figures) {
  if (!figures) return callout("", "No figures", "No worker has reported any yet.");
  return (
    figures.stale &&
    callout(
      "warn",
      "Not live",
      `The last report is ${duration(figures.age_ms / 1000)} old. Totals are as of then, and rates are unknown.`,
    )
  );
}

export function bottleneckCallout({ component, explanation }, href, action) {
  const lead = `${component} is the bottleneck: it`;
  const text = explanation.startsWith(lead)
    ? [h("b", component), explanation.slice(lead.length)]
    : explanation;
  return callout("warn", "Bottleneck", text, href, action);
}

function attention(
  { name, workers, bottleneck, complaint, figures, runtime, runtime_reason },
  errors,
  latest,
) {
  const grave = ({ supervisor, port }) => {
    const worker = workers.find((it) => it.supervisor === supervisor && it.port === port);
    return worker
      ? to.worker(name, worker.address)
      : to.supervisor(supervisor, "logs", { topology: name, port });
  };
  const down = workers.filter((worker) => ["silent", "down"].includes(worker.status));
  const reason = runtime_reason ? ` because ${runtime_reason.replace(/\.$/, "")}` : "";
  return callouts(
    complaint && callout("bad", "Stuck", sentence(complaint)),
    down.length > 0 &&
      callout(
        "bad",
        "Down",
        `${some(down.map((worker) => worker.address))} ${down.length > 1 ? "have" : "has"} stopped reporting.`,
        to.worker(name, down[0].address),
        "See why",
      ),
    bottleneck &&
      bottleneckCallout(bottleneck, to.component(name, bottleneck.component), "Inspect"),
    down.length === 0 && deathCallout(latest, grave, "See why"),
    errorCallout(name, errors),
    silenceCallout(figures),
    runtime === "jstorm" &&
      callout(
        "",
        "Runtime",
        `It runs on JStorm's own worker${reason}. That reports once a minute.`,
      ),
  );
}

const componentColumns = ({ name: topology, bottleneck }) => [
  {
    title: "Name",
    text: true,
    value: (row) => row.name,
    show: (name, row) => [
      link(to.component(topology, name), name),
      row.kind === "spout" && h("span.pill", "spout"),
      name === bottleneck?.component && h("span.pill.warn", "bottleneck"),
      row.has_errors && h("span.pill.bad", "error"),
    ],
  },
  {
    title: "Tasks",
    value: (row) => row.task_count,
    show: (tasks, row) =>
      row.tasks_down ? h("span.bad.toned", `${tasks - row.tasks_down} of ${tasks}`) : count(tasks),
  },
  ...FLOW_COLUMNS,
];

function overview(name, context) {
  const [drawing, charts] = [
    graph(context.draw),
    history(name, {}, ["trees", "complete", "cpu"], context),
  ];
  const events = timeline({ topology: name }, context, to.topology(name, "timeline"));
  const componentTable = table(context.draw, {
    sortBy: "Busy",
    descending: true,
    pageRows: 15,
    none: "No component matches.",
  });
  const workerTable = table(context.draw, {
    sortBy: "Worker",
    pageRows: 10,
    none: "No worker is assigned.",
  });
  let filter = "";

  function totals({ figures, workers }) {
    const sum = (key) => processTotal(workers, key);
    return tiles(
      ...flowTiles(figures ?? {}),
      latencyTile("Complete latency", figures?.complete_ms),
      [
        "CPU cores",
        cores(sum("cpu_cores")),
        sum("memory_bytes") && `${bytes(sum("memory_bytes"))} of memory`,
      ],
    );
  }

  return {
    load: ({ topology }) => Promise.all([charts.load(), events.load({ topology: topology.id })]),
    view([past, latest], { topology, errors }) {
      const own = topology.components.filter((it) => !it.system || it.figures?.received > 0);
      return [
        attention(topology, errors, latest),
        totals(topology),
        drawing.view(topology),
        charts.view(past),
        card(
          "Components",
          componentTable(
            componentColumns(topology),
            own.filter((it) => it.name.toLowerCase().includes(filter.toLowerCase())),
          ),
          own.length > COMPONENTS_WITHOUT_FILTER &&
            filterBox("Find a component", filter, (value) => ((filter = value), context.draw())),
        ),
        card("Workers", workerTable(WORKER_COLUMNS, topology.workers)),
        events.view(latest),
      ];
    },
    drawn: drawing.drawn,
    close: charts.close,
  };
}

export function topology([name = "", tab], context) {
  const { dialog, buttons } = actions(context.refresh);
  return tabbed({
    trail: [[name, to.topology(name)]],
    overlay: dialog,
    chosen: tab,
    href: (tab) => to.topology(name, tab),
    async load() {
      const [topology, errors] = await Promise.all([
        loadTopology(name),
        loadErrors(name, { limit: tab === "errors" ? null : 1 }),
      ]);
      return { topology, errors };
    },
    heading: ({ topology: it }) =>
      heading(
        it.name,
        status(it.status),
        [
          `up ${duration(it.uptime_secs)}`,
          plural(it.worker_count, "worker"),
          plural(it.task_count, "task"),
          it.runtime && `${it.runtime} runtime`,
          it.id,
        ],
        buttons(it),
      ),
    counts: ({ errors }) => ({ errors: errors.total }),
    sections: {
      "": ["Overview", () => overview(name, context)],
      errors: [
        "Errors",
        () => ({
          load() {},
          view: (_, { errors }) => errorsCard(name, errors, { openFirst: true }),
        }),
      ],
      timeline: ["Timeline", () => alone(timeline({ topology: name }, context))],
      conf: ["Conf", () => conf(path`topologies/${name}/conf`, context)],
    },
  });
}
