// The topology as a graph, with live rates. Pointing at a component picks out its streams.

import { h } from "../dom.js";
import { latency, waiting } from "../figures.js";
import { clipped, millis, percent, plural, rate } from "../format.js";
import { to } from "../links.js";
import { card, choice } from "../parts.js";
import { SCALE_MIN, geometry } from "./geometry.js";

const pane = () => document.querySelector(".graph");
const fonts = getComputedStyle(document.body).fontFamily;
const ruler = new OffscreenCanvas(1, 1).getContext("2d");

export function graph(draw) {
  let [placed, shape, pointedAt, fits, shownBottleneck] = [];
  const point = (name) => () => ((pointedAt = name), draw());

  function view(topology) {
    const components = topology.components
      .filter((it) => !it.system)
      .sort((a, b) => (b.kind === "spout") - (a.kind === "spout"));
    const names = components.map((it) => it.name);
    const edges = merged(
      topology.edges.filter((edge) => names.includes(edge.from) && names.includes(edge.to)),
    );
    const room = Math.min(innerWidth, 1600) - 68;
    const now = JSON.stringify([names, [...edges.keys()], room]);
    if (now !== shape) [shape, placed] = [now, geometry(names, [...edges.values()], room)];

    const { width, height, style, boxes, curves } = placed;
    const readable = Math.max(SCALE_MIN, Math.min(1, room / width));
    const whole = Math.min(1, room / width, Math.max(420, innerHeight - 130) / height);
    const scale = fits ? whole : readable;
    const touches = (edge) => edge.from === pointedAt || edge.to === pointedAt;
    const near = new Set([
      pointedAt,
      ...[...edges.values()].filter(touches).flatMap((edge) => [edge.from, edge.to]),
    ]);
    const fastest = Math.max(1, ...[...edges.values()].map((edge) => edge.rate));
    const live = curves.map((curve) => ({ ...curve, edge: edges.get(curve.edge.key) }));

    const drawing = h(
      "svg",
      {
        viewBox: `0 0 ${width} ${height}`,
        width: width * scale,
        height: height * scale,
        role: "group",
        "aria-label": "Components and streams",
      },
      h("defs", arrowHead("arrow"), arrowHead("arrow-near")),
      h(
        "g",
        live.map(({ edge, path, isBack }) =>
          h(
            "path.edge",
            {
              d: path,
              class: `${isBack ? "back" : ""} ${pointedAt ? (touches(edge) ? "near" : "far") : ""}`,
              "--weight": (1 + (style.roomy ? 1.6 : 1) * Math.sqrt(edge.rate / fastest)).toFixed(1),
              "marker-end": touches(edge) ? "url(#arrow-near)" : "url(#arrow)",
            },
            h(
              "title",
              edge.streams
                .map(
                  (it) =>
                    `${it.from} → ${it.to}, stream ${it.stream}, ${it.grouping}: ${rate(it.rate)}`,
                )
                .join("\n"),
            ),
          ),
        ),
      ),
      h(
        "g",
        components.map((component) =>
          node(topology, component, style, {
            transform: `translate(${boxes.get(component.name).x} ${boxes.get(component.name).y})`,
            class: pointedAt && !near.has(component.name) && "far",
            onpointerenter: point(component.name),
            onpointerleave: point(null),
            onfocus: point(component.name),
            onblur: point(null),
          }),
        ),
      ),
      h(
        "g",
        live
          .filter(({ edge }) => edge.rate != null && (pointedAt ? touches(edge) : style.roomy))
          .map((curve) => label(curve, style, pointedAt)),
      ),
    );

    return card(
      "Graph",
      h("div.graph", drawing),
      h(
        "div.row",
        h(
          "ul.legend",
          h("li.spout", "spout"),
          h("li", { "--tint": "var(--accent)" }, "busy"),
          h("li", { "--tint": "var(--violet)" }, "waiting"),
        ),
        whole < readable &&
          choice(
            "Size",
            Boolean(fits),
            [
              [false, "Readable"],
              [true, "Whole"],
            ],
            (value) => ((fits = value), draw()),
          ),
      ),
    );
  }

  /** A graph too large for its pane opens with the bottleneck in sight. */
  function drawn() {
    const marked = pane()?.querySelector(".bottleneck");
    if (!marked || shownBottleneck) return;
    shownBottleneck = true;
    const [frame, box] = [pane().getBoundingClientRect(), marked.getBoundingClientRect()];
    if (box.right > frame.right) pane().scrollLeft += box.left - frame.left - frame.width / 2;
    if (box.bottom > frame.bottom) pane().scrollTop += box.top - frame.top - frame.height / 3;
  }

  return { view, drawn };
}

/** One edge for all the streams between two components. */
function merged(streams) {
  const pairs = Map.groupBy(streams, ({ from, to }) => `${from} ${to}`);
  return new Map(
    [...pairs].map(([key, streams]) => {
      const known = streams.filter((it) => it.rate != null);
      const rate = known.length ? known.reduce((sum, it) => sum + it.rate, 0) : null;
      return [key, { key, from: streams[0].from, to: streams[0].to, streams, rate }];
    }),
  );
}

const arrowHead = (id) =>
  h(
    "marker",
    {
      id,
      viewBox: "0 0 8 8",
      refX: 7,
      refY: 4,
      markerWidth: 8,
      markerHeight: 8,
      markerUnits: "userSpaceOnUse",
      orient: "auto",
    },
    h("path", { d: "M0 0 8 4 0 8z" }),
  );

/** Edges into one component may share their end, so those are labelled where they begin. */
function label({ edge, nearStart, nearEnd }, style, pointedAt) {
  const [x, y] = edge.from === pointedAt ? nearEnd : nearStart;
  const grouping =
    edge.streams.length > 1 ? plural(edge.streams.length, "stream") : edge.streams[0].grouping;
  return h(
    "text.rate",
    { x, y: y + (style.roomy ? -7 : 4) },
    rate(edge.rate),
    style.step > 100 && h("tspan", { x, dy: 24 }, clipped(grouping, 16)),
  );
}

/** Shortens a name in the middle, since names that are alike differ at one end or the other. */
function fitted(name, size, width) {
  ruler.font = `600 ${size}px ${fonts}`;
  const keep = Math.floor((name.length * width) / ruler.measureText(name).width);
  return keep >= name.length
    ? name
    : `${name.slice(0, Math.ceil(keep / 2) - 1)}…${name.slice(name.length - Math.floor(keep / 2) + 1)}`;
}

function node(topology, component, { width, height, roomy }, props) {
  const { name, kind, task_count, tasks_down } = component;
  const figures = component.figures ?? {};
  const isBottleneck = topology.bottleneck?.component === name;
  const flow = rate(kind === "spout" ? figures.emit_rate : figures.receive_rate);
  const waits = waiting(figures) ?? 0;
  const load =
    waits > (figures.busy ?? 1)
      ? `${percent(waits)} waiting`
      : figures.busy != null && `${percent(figures.busy)} busy`;
  const trouble = tasks_down > 0 ? "Down" : component.has_errors && "Error";
  const [pad, nameSize] = roomy ? [13, 14] : [9, 12];
  const [left, right] = [pad, width - pad];

  const bar = (from, share, kind) =>
    h("rect", {
      class: kind,
      x: left + from * (right - left),
      y: height - (roomy ? 15 : 7),
      width: Math.max(0, share) * (right - left),
      height: roomy ? 4 : 2.5,
      rx: 1.5,
    });
  const flag = (text, x, breadth, tone) =>
    h(
      "g.flag",
      { class: tone },
      h("rect", { x, y: -11, width: breadth, height: 16, rx: 8 }),
      h("text", { x: x + breadth / 2, y: 0.7 }, text),
    );
  const busy = Math.min(1, figures.busy ?? 0);
  const summary = [
    name,
    `${kind} with ${plural(task_count, "task")}`,
    flow,
    load,
    isBottleneck && "the bottleneck",
    trouble,
  ]
    .filter(Boolean)
    .join(", ");

  return h(
    "a.node",
    {
      ...props,
      key: name,
      href: to.component(topology.name, name),
      class: [
        kind,
        !roomy && "small",
        isBottleneck && "bottleneck",
        tasks_down > 0 && "down",
        props.class,
      ]
        .filter(Boolean)
        .join(" "),
    },
    h("title", summary),
    h("rect.box", { width, height, rx: roomy ? 10 : 7 }),
    h(
      "text.name",
      { x: left, y: roomy ? 25 : 17.5 },
      fitted(name, nameSize, right - left - (roomy ? 36 : 0)),
    ),
    roomy
      ? [
          h("text.end", { x: right, y: 25 }, `×${task_count}`),
          h("text", { x: left, y: 44 }, flow),
          h("text.end", { x: right, y: 44 }, latency(figures) && millis(latency(figures).p50)),
          h("text", { x: left, y: 61 }, load),
          h(
            "text.end",
            { x: right, y: 61 },
            figures.queue_fill != null && `queue ${percent(figures.queue_fill)}`,
          ),
        ]
      : [h("text", { x: left, y: 31 }, flow), h("text.end", { x: right, y: 31 }, `×${task_count}`)],
    figures.busy != null && [
      bar(0, 1, "track"),
      bar(0, busy, busy >= 0.8 ? "load high" : "load"),
      bar(busy, Math.min(waits, 1 - busy), "load waiting"),
    ],
    isBottleneck && flag("Bottleneck", 6, 74),
    trouble && flag(trouble, width - 56, 52, "bad"),
  );
}
