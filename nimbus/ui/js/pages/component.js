// One spout or bolt: its streams, tasks, errors and user metrics.

import { get, path } from "../api.js";
import { h } from "../dom.js";
import { errorsCard, loadErrors } from "../errors.js";
import {
  COLUMNS,
  FLOW_COLUMNS,
  countTile,
  flowTiles,
  latencyTile,
  userMetric,
} from "../figures.js";
import { count, percent, plural, rate } from "../format.js";
import { history } from "../history.js";
import { to } from "../links.js";
import { callout, callouts, card, heading, link, tiles } from "../parts.js";
import { table } from "../table.js";
import { bottleneckCallout, loadTopology, silenceCallout } from "./topology.js";

const CHARTS = { spout: ["trees", "complete", "load"], bolt: ["tuples", "execute", "load"] };

const METRIC_COLUMNS = [
  {
    title: "Name",
    text: true,
    key: (row) => JSON.stringify([row.group, row.name, row.kind, row.task]),
    value: (row) => row.name,
  },
  { title: "Group", text: true, value: (row) => row.group },
  { title: "Kind", text: true, value: (row) => row.kind },
  { title: "Task", value: (row) => row.task, optional: true },
  {
    title: "Value",
    value: (row) => row.value?.total ?? row.value?.p50 ?? row.value,
    show: (_, row) => userMetric(row),
  },
];

function figureTiles(kind, figures) {
  const busy = [
    "Busy",
    percent(figures.busy),
    figures.busy_max != null && `busiest task ${percent(figures.busy_max)}`,
    figures.busy >= 0.8 && "warn",
  ];
  if (kind === "spout") {
    return tiles(
      ...flowTiles(figures),
      latencyTile("Complete latency", figures.complete_ms),
      busy,
      [
        "Open trees",
        count(figures.open_trees),
        figures.throttled != null && `${percent(figures.throttled)} of the time at its limit`,
      ],
    );
  }
  return tiles(
    countTile("Received", figures.receive_rate, figures.received),
    ...flowTiles(figures),
    latencyTile("Execute latency", figures.execute_ms),
    busy,
    latencyTile("Time in queue", figures.queue_ms),
  );
}

export function component([name = "", component = ""], context) {
  const { draw } = context;
  const charts = history(name, { component }, [...new Set(Object.values(CHARTS).flat())], context);
  const [inputTable, outputTable] = ["It reads no stream.", "No component reads from it."].map(
    (none) => table(draw, { pageRows: 8, none }),
  );
  const [taskTable, metricTable] = [
    table(draw, { sortBy: "Busy", descending: true }),
    table(draw, { sortBy: "Name" }),
  ];

  const streamColumns = (title, end) => [
    {
      title,
      text: true,
      key: (row) => `${row[end]} ${row.stream}`,
      value: (row) => row[end],
      show: (other) => link(to.component(name, other), other),
    },
    { title: "Stream", text: true, value: (row) => row.stream },
    { title: "Grouping", text: true, value: (row) => row.grouping },
    { title: "Rate", value: (row) => row.rate, show: rate },
  ];
  const taskColumns = [
    { title: "Task", text: true, value: (row) => row.id },
    {
      title: "Worker",
      text: true,
      value: (row) => row.worker,
      show: (worker) => worker && link(to.worker(name, worker), worker),
    },
    COLUMNS.status,
    ...FLOW_COLUMNS,
  ];

  return {
    trail: [
      [name, to.topology(name)],
      [component, to.component(name, component)],
    ],
    load: () =>
      Promise.all([
        loadTopology(name),
        get(path`topologies/${name}/tasks`, { component }),
        get(path`topologies/${name}/user-metrics`, { component }),
        loadErrors(name, { component, limit: 10 }),
        charts.load(),
      ]),
    view([topology, { tasks }, { metrics, total }, errors, past]) {
      const { kind, figures, tasks_down } =
        topology.components.find((it) => it.name === component) ?? {};
      const bottleneck = topology.bottleneck?.component === component && topology.bottleneck;
      const busiest = bottleneck && tasks.find((task) => task.id === bottleneck.task);
      return [
        heading(component, h("span.pill", kind), [
          plural(tasks.length, "task"),
          plural(new Set(tasks.map((task) => task.worker)).size, "worker"),
        ]),
        callouts(
          tasks_down > 0 &&
            callout(
              "bad",
              "Down",
              `${tasks_down} of its tasks ${tasks_down > 1 ? "have" : "has"} stopped reporting.`,
            ),
          bottleneck &&
            bottleneckCallout(
              bottleneck,
              busiest?.worker && to.worker(name, busiest.worker, "threads", { find: component }),
              "Thread dump",
            ),
          silenceCallout(figures),
        ),
        figureTiles(kind, figures ?? {}),
        errors.total !== 0 && errorsCard(name, errors),
        charts.view(past, CHARTS[kind]),
        h(
          "div.pair",
          { key: "streams" },
          kind === "bolt" &&
            card(
              "Inputs",
              inputTable(
                streamColumns("From", "from"),
                topology.edges.filter((edge) => edge.to === component),
              ),
            ),
          card(
            "Outputs",
            outputTable(
              streamColumns("To", "to"),
              topology.edges.filter((edge) => edge.from === component),
            ),
          ),
        ),
        card(
          "Tasks",
          taskTable(
            taskColumns.filter((column) => kind === "bolt" || column !== COLUMNS.in),
            tasks,
          ),
        ),
        total > 0 &&
          card(
            "User metrics",
            metricTable(METRIC_COLUMNS, metrics),
            total > metrics.length &&
              h("span.quiet", `The first ${count(metrics.length)} of ${count(total)}`),
          ),
      ];
    },
    close: charts.close,
  };
}
