// How the figures of a topology, component, task or worker are shown in tiles and columns.

import { h } from "./dom.js";
import { UNKNOWN, bytes, count, duration, millis, number, percent, rate } from "./format.js";
import { to } from "./links.js";
import { link, meter, status } from "./parts.js";

export const latency = (figures) => figures?.execute_ms ?? figures?.complete_ms;

export const waiting = ({ blocked, throttled }) =>
  blocked == null ? null : blocked + (throttled ?? 0);

const figure = (title, read, show, hint) => ({
  title,
  hint,
  show,
  value: (row) => row.figures && read(row.figures),
});
const failures = (total, row) =>
  h("span", { class: row.figures?.fail_rate > 0 && "bad toned" }, count(total));
const share = (value) => meter(value);

export const COLUMNS = {
  in: figure(
    "In",
    (it) => it.receive_rate,
    (value, row) => rate(row.kind === "spout" ? null : value),
    "Tuples received a second",
  ),
  out: figure("Out", (it) => it.emit_rate, rate, "Tuples emitted a second"),
  emitted: figure("Emitted", (it) => it.emitted, count),
  acked: figure("Acked", (it) => it.acked, count),
  failed: figure("Failed", (it) => it.failed, failures),
  p50: figure(
    "p50",
    (it) => latency(it)?.p50,
    millis,
    "The median time: of execute for a bolt, and from emit to ack for a spout",
  ),
  p99: figure("p99", (it) => latency(it)?.p99, millis, "The 99th percentile of the same time"),
  complete: figure(
    "Complete p99",
    (it) => it.complete_ms?.p99,
    millis,
    "From a spout's emit until its tree is acked",
  ),
  busy: {
    ...figure("Busy", (it) => it.busy, share, "The share of time at work"),
    optional: true,
    grain: 0.05,
  },
  blocked: {
    ...figure(
      "Waiting",
      waiting,
      percent,
      "The share of time held back: by a full receiver, or by topology.max.spout.pending",
    ),
    optional: true,
  },
  queue: {
    ...figure(
      "Queue",
      (it) => it.queue_fill,
      share,
      "How full the input queue is, for the fullest task",
    ),
    optional: true,
  },
  status: { title: "Status", text: true, value: (row) => row.status, show: status },
  uptime: { title: "Uptime", value: (row) => row.uptime_secs, show: duration },
};

const { in: input, out, emitted, acked, failed, p50, p99, busy, blocked, queue } = COLUMNS;
export const FLOW_COLUMNS = [input, out, emitted, acked, failed, p50, p99, busy, blocked, queue];

const process = (title, key, show) => ({
  title,
  show,
  optional: true,
  value: (row) => row.process?.[key],
});
export const cores = (value) => (value == null ? UNKNOWN : value.toFixed(2));

/** The sum of one figure of the workers' processes, or null if none reports it. */
export function processTotal(workers, key) {
  const known = workers.map((worker) => worker.process?.[key]).filter((value) => value != null);
  return known.length ? known.reduce((total, value) => total + value) : null;
}

export const WORKER_COLUMNS = [
  {
    title: "Worker",
    text: true,
    value: (row) => row.address,
    show: (address, row) => link(to.worker(row.topology, address), address),
  },
  COLUMNS.status,
  COLUMNS.uptime,
  { title: "Tasks", value: (row) => row.task_count, show: count },
  input,
  out,
  process("CPU cores", "cpu_cores", cores),
  process("Memory", "memory_bytes", bytes),
  process("Heap", "heap_used_bytes", bytes),
  process("GC", "gc_share", percent),
  {
    title: "Look at",
    value: () => null,
    show: (_, row) =>
      h(
        "span.row.unbroken",
        link(to.worker(row.topology, row.address, "logs"), "Log"),
        link(to.worker(row.topology, row.address, "threads"), "Threads"),
      ),
  },
];

export const countTile = (label, perSec, total, tone) => [
  label,
  rate(perSec),
  total != null && `${count(total)} in all`,
  tone,
];

export const latencyTile = (label, spread) => [
  label,
  millis(spread?.p50),
  spread && `median · p99 ${millis(spread.p99)}`,
];

export const flowTiles = (figures) => [
  countTile("Emitted", figures.emit_rate, figures.emitted),
  countTile("Acked", figures.ack_rate, figures.acked),
  countTile("Failed", figures.fail_rate, figures.failed, figures.fail_rate > 0 && "bad"),
];

export function userMetric({ kind, value }) {
  if (kind === "gauge") return number(value);
  if (kind === "histogram")
    return ["p50", "p99", "max"].map((key) => `${key} ${number(value[key])}`).join(" · ");
  return `${count(value.total)} · ${rate(value.per_sec)}`;
}
