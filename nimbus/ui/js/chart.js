// One chart over time, drawn by uPlot.

import { create, h, render } from "./dom.js";
import { time } from "./format.js";
import { color } from "./theme.js";

const HEIGHT = 150;
const TIME_STEPS_MS = [2, 5, 10, 15, 30, 60, 120, 300, 600, 1800, 3600, 7200, 10_800, 21_600].map(
  (secs) => secs * 1000,
);
const FONT = "11px Inter, system-ui, sans-serif";

/** `lines` are `[label, colour, column of the history]`. The scale reaches at least to `top`. */
export function chart({ title, format, lines, top, binary }) {
  const [legend, canvas] = [create(h("ul.legend")), create(h("div.plot"))];
  const node = create(h("figure.chart", h("figcaption", h("h3", title), legend), canvas));
  let data = [[], ...lines.map(() => [])];

  /** Shows the values under the pointer, or else the latest. */
  function describe(index) {
    const at = index ?? data[0].length - 1;
    render(
      legend,
      lines.map(
        ([label, tint], line) =>
          data[line + 1].some((value) => value != null) &&
          h("li", { "--tint": `var(--${tint})` }, `${label} `, h("b", format(data[line + 1][at]))),
      ),
    );
  }

  const axis = { font: FONT, stroke: () => color("muted"), ticks: { show: false } };
  const plot = new uPlot(
    {
      width: 300,
      height: HEIGHT,
      ms: 1,
      padding: [8, 24, 0, 0],
      legend: { show: false },
      cursor: { y: false, drag: { x: false, setScale: false }, sync: { key: "page" } },
      scales: { y: { range: (_, __, most) => [0, (most <= top ? top : most * 1.15) || 1] } },
      axes: [
        {
          ...axis,
          size: 24,
          space: 60,
          incrs: TIME_STEPS_MS,
          grid: { show: false },
          values: (_, ticks, ___, ____, step) =>
            ticks.map((ms) => time(ms).slice(-8, step < 60_000 ? undefined : -3)),
        },
        {
          ...axis,
          size: 62,
          space: 28,
          grid: { stroke: () => color("line"), width: 1 },
          values: (_, ticks) => ticks.map(format),
          ...(binary && { incrs: Array.from({ length: 44 }, (_, power) => 2 ** power) }),
        },
      ],
      series: [
        {},
        ...lines.map(([, tint], line) => ({
          stroke: () => color(tint),
          fill: line === 0 ? () => `${color(tint)}14` : undefined,
          width: 1.5,
          points: { show: false },
        })),
      ],
      hooks: { setCursor: [(plot) => describe(plot.cursor.idx)] },
    },
    data,
    canvas,
  );

  const sizes = new ResizeObserver(
    () => canvas.clientWidth && plot.setSize({ width: canvas.clientWidth, height: HEIGHT }),
  );
  sizes.observe(canvas);
  const repaint = () => plot.redraw();
  addEventListener("themechange", repaint);

  return {
    /** The chart, or null if it has nothing to show. */
    show({ times_ms, columns }) {
      if (!lines.some(([, , column]) => columns[column])) return null;
      data = [
        times_ms,
        ...lines.map(([, , column]) => columns[column] ?? times_ms.map(() => null)),
      ];
      // A red line along the axis would cry wolf.
      plot.setData(
        data.map((line, index) =>
          lines[index - 1]?.[1] === "bad" && !line.some(Boolean) ? line.map(() => null) : line,
        ),
      );
      describe(plot.cursor.idx);
      return node;
    },
    close() {
      sizes.disconnect();
      removeEventListener("themechange", repaint);
      plot.destroy();
    },
  };
}
