// The card of charts for a topology, a component or a worker.

import { get, path } from "./api.js";
import { chart } from "./chart.js";
import { h } from "./dom.js";
import { cores } from "./figures.js";
import { bytes, millis, percent, rate } from "./format.js";
import { remember } from "./links.js";
import { card, choice, empty } from "./parts.js";

const latency = (title, name) => ({
  title,
  format: millis,
  lines: [
    ["p50", "accent", `${name}_p50_ms`],
    ["p99", "violet", `${name}_p99_ms`],
  ],
});

const CHARTS = {
  trees: {
    title: "Throughput",
    format: rate,
    top: 4,
    lines: [
      ["emitted", "accent", "emitted"],
      ["acked", "teal", "trees_acked"],
      ["failed", "bad", "trees_failed"],
    ],
  },
  tuples: {
    title: "Throughput",
    format: rate,
    top: 4,
    lines: [
      ["in", "teal", "received"],
      ["out", "accent", "emitted"],
      ["failed", "bad", "failed"],
    ],
  },
  complete: latency("Complete latency", "complete"),
  execute: latency("Execute latency", "execute"),
  load: {
    title: "Load",
    format: percent,
    top: 1,
    lines: [
      ["busy", "accent", "busy"],
      ["blocked", "violet", "blocked"],
      ["queue", "hot", "queue_fill"],
    ],
  },
  cpu: { title: "CPU cores", format: cores, top: 0.2, lines: [["used", "accent", "cpu_cores"]] },
  memory: {
    title: "Memory",
    format: bytes,
    binary: true,
    lines: [
      ["resident", "accent", "resident_bytes"],
      ["heap", "teal", "heap_used_bytes"],
    ],
  },
  gc: {
    title: "Garbage collection",
    format: percent,
    top: 0.1,
    lines: [["share of time", "accent", "gc_share"]],
  },
};

/** `subject` is `{}`, `{ component }` or `{ worker }`. */
export function history(topology, subject, names, { query, refresh }) {
  let span = query.span === "24h" ? "24h" : "10m";
  const charts = new Map(names.map((name) => [name, chart(CHARTS[name])]));

  function choose(chosen) {
    span = chosen;
    remember({ span });
    refresh();
  }

  return {
    load: () => get(path`topologies/${topology}/history`, { ...subject, span }),
    view(reply, shown = names) {
      const drawn =
        reply.times_ms.length > 1
          ? shown.map((name) => charts.get(name).show(reply)).filter(Boolean)
          : [];
      return card(
        "Over time",
        drawn.length ? h("div.charts", drawn) : empty("Charts begin once there are two readings."),
        choice(
          "Span",
          span,
          [
            ["10m", "10 minutes"],
            ["24h", "24 hours"],
          ],
          choose,
        ),
      );
    },
    close: () => charts.forEach((chart) => chart.close()),
  };
}
