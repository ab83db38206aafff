// Turns an arrangement into boxes and curves, in the roomiest style that fits the width.

import { arrange, spread } from "./layout.js";

const MARGIN = 28;
/** An edge that runs against the flow meets its nodes off centre, clear of the others. */
const BACK_OFFSET = 11;
/** Text stays readable down to this scale. A graph that needs less is scrolled. */
export const SCALE_MIN = 0.8;

const STYLES = [
  { roomy: true, width: 204, height: 84, step: 116, gap: 26 },
  { roomy: true, width: 184, height: 84, step: 76, gap: 26 },
  { width: 136, height: 44, step: 44, gap: 12 },
  { width: 136, height: 44, step: 42, gap: 12, downward: true },
];
const ROOMY_NODES_MAX = 16;

export function geometry(names, edges, widthAvailable) {
  const { layers, routes } = arrange(names, edges);
  const styles = STYLES.filter((style) => !style.roomy || names.length <= ROOMY_NODES_MAX);
  const widths = styles.map((style) => measure(layers, style).width);
  const fitting = widths.findIndex((width) => width * 0.9 <= widthAvailable);
  const style = styles[fitting >= 0 ? fitting : widths.indexOf(Math.min(...widths))];
  const size = measure(layers, style);

  const depth = style.downward ? style.height : style.width;
  const point = (along, across) =>
    style.downward ? [across + MARGIN, along + MARGIN] : [along + MARGIN, across + MARGIN];
  const start = (place) => place.rank * (depth + style.step);

  function curve({ edge, places, isBack }) {
    if (places.length === 1)
      return { edge, isBack: true, ...loop(boxes.get(places[0].name), style) };
    const stops = places.flatMap((place, index) => {
      const across = place.across + (isBack && place.name !== undefined ? BACK_OFFSET : 0);
      const [enters, leaves] = [
        [start(place), across],
        [start(place) + depth, across],
      ];
      return index === 0 ? [leaves] : index === places.length - 1 ? [enters] : [enters, leaves];
    });
    if (isBack) stops.reverse();
    const bends = stops.slice(1).map(([along, across], index) => {
      const middle = (stops[index][0] + along) / 2;
      return `C${point(middle, stops[index][1])} ${point(middle, across)} ${point(along, across)}`;
    });
    const between = ([a, b]) => point((a[0] + b[0]) / 2, (a[1] + b[1]) / 2);
    return {
      edge,
      isBack,
      path: `M${point(...stops[0])}${bends.join("")}`,
      nearStart: between(stops),
      nearEnd: between(stops.slice(-2)),
    };
  }

  const boxes = new Map(
    layers
      .flat()
      .filter((place) => place.name !== undefined)
      .map((place) => {
        const [x, y] = point(start(place) + depth / 2, place.across);
        return [place.name, { x: x - style.width / 2, y: y - style.height / 2 }];
      }),
  );
  return { ...size, style, boxes, curves: routes.map(curve) };
}

function measure(layers, { width, height, step, gap, downward }) {
  const along = layers.length * ((downward ? height : width) + step) - step + 2 * MARGIN;
  const across = spread(layers, downward ? width : height, gap) + 2 * MARGIN;
  return downward ? { width: across, height: along } : { width: along, height: across };
}

/** A bolt that feeds itself gets a ring round its lower right corner. */
function loop({ x, y }, { width, height }) {
  const [right, bottom] = [x + width, y + height];
  const label = [right + 34, bottom + 12];
  return {
    path: `M${right},${bottom - 9}A12,12 0 1 1 ${right - 14},${bottom}`,
    nearStart: label,
    nearEnd: label,
  };
}
