// Places a directed graph in layers, after Sugiyama: break the cycles, rank the nodes, lead long
// edges through lanes of their own, order each layer to avoid crossings, and straighten.

const SWEEPS = 12;
const LANE_BREADTH = 2;

/**
 * `names` has the sources first. `edges` are `{ from, to }`, at most one for a pair.
 * Returns the layers, each a list of places (a node has a `name`, a lane has none), and for each
 * edge the places that it passes, in the order of the layers.
 */
export function arrange(names, edges) {
  const nodes = new Map(names.map((name) => [name, { name, rank: 0, before: [], after: [] }]));
  const routes = edges.map((edge) => ({
    edge,
    tail: nodes.get(edge.from),
    head: nodes.get(edge.to),
  }));
  const between = routes.filter(({ tail, head }) => tail !== head);
  const sorted = breakCycles([...nodes.values()], between);
  rank(sorted, between);
  const layers = Array.from(
    { length: Math.max(0, ...sorted.map((node) => node.rank)) + 1 },
    () => [],
  );
  for (const node of sorted) layers[node.rank].push(node);
  for (const route of routes) route.places = lead(route, layers);
  return { layers: untangle(layers), routes };
}

/** Turns round each edge that closes a cycle, and returns the nodes in topological order. */
function breakCycles(nodes, routes) {
  const leaving = Map.groupBy(routes, (route) => route.tail);
  const [open, finished] = [new Set(), new Set()];
  function visit(node) {
    if (finished.has(node)) return;
    open.add(node);
    for (const route of (leaving.get(node) ?? []).toReversed()) {
      if (open.has(route.head))
        Object.assign(route, { tail: route.head, head: node, isBack: true });
      else visit(route.head);
    }
    open.delete(node);
    finished.add(node);
  }
  nodes.forEach(visit);
  return [...finished].reverse();
}

function rank(sorted, routes) {
  const leaving = Map.groupBy(routes, (route) => route.tail);
  const heads = (node) => (leaving.get(node) ?? []).map((route) => route.head);
  for (const node of sorted)
    for (const head of heads(node)) head.rank = Math.max(head.rank, node.rank + 1);
  // A source sits just before its first reader, which keeps its edges short.
  const fed = new Set(routes.map((route) => route.head));
  for (const node of leaving.keys()) {
    if (!fed.has(node)) node.rank = Math.min(...heads(node).map((head) => head.rank)) - 1;
  }
}

/** Edges into one node share their lanes, so a sink that everything feeds adds one line, not fifty. */
function lead({ tail, head, isBack }, layers) {
  if (tail === head) return [tail];
  const lanes = isBack ? (head.backLanes ??= []) : (head.lanes ??= []);
  const places = [tail];
  for (let rank = tail.rank + 1; rank < head.rank; rank++) {
    if (!lanes[rank]) layers[rank].push((lanes[rank] = { rank, before: [], after: [] }));
    places.push(lanes[rank]);
  }
  places.push(head);
  places.slice(1).forEach((place, index) => {
    if (place.before.includes(places[index])) return;
    place.before.push(places[index]);
    places[index].after.push(place);
  });
  return places;
}

const mean = (places, key) => places.reduce((sum, place) => sum + place[key], 0) / places.length;

/** Sorts each layer by where its neighbours are, to and fro, and keeps the best order seen. */
function untangle(layers) {
  const number = (layer) =>
    layer.forEach((place, index) => (place.order = (index + 0.5) / layer.length));
  layers.forEach(number);
  let best = { crossings: Infinity };
  for (let sweep = 0; sweep < SWEEPS && best.crossings > 0; sweep++) {
    const side = sweep % 2 ? "after" : "before";
    for (const layer of sweep % 2 ? layers.toReversed() : layers) {
      for (const place of layer)
        place.pull = place[side].length ? mean(place[side], "order") : place.order;
      number(layer.sort((a, b) => a.pull - b.pull));
    }
    const crossings = layers.reduce((sum, layer) => sum + crossingsAfter(layer), 0);
    if (crossings < best.crossings) best = { crossings, layers: layers.map((layer) => [...layer]) };
  }
  return best.layers;
}

function crossingsAfter(layer) {
  const ends = layer.flatMap((place) =>
    place.after.map((next) => next.order).sort((a, b) => a - b),
  );
  let crossings = 0;
  for (let i = 0; i < ends.length; i++) for (let j = 0; j < i; j++) crossings += ends[j] > ends[i];
  return crossings;
}

/** Gives each place its middle across the flow, as `across`, and returns the breadth of the whole. */
export function spread(layers, nodeBreadth, gap) {
  const breadth = (place) => (place.name === undefined ? LANE_BREADTH : nodeBreadth);
  const packed = (layer) => layer.reduce((sum, place) => sum + breadth(place) + gap, -gap);
  const whole = Math.max(...layers.map(packed));
  for (const layer of layers) {
    let edge = 0;
    for (const place of layer) {
      place.packedAt = edge + breadth(place) / 2;
      place.across = place.packedAt + (whole - packed(layer)) / 2;
      edge += breadth(place) + gap;
    }
  }
  for (let sweep = 0; sweep < SWEEPS * 2; sweep++) {
    for (const layer of sweep % 2 ? layers.toReversed() : layers)
      straighten(layer, whole - packed(layer));
  }
  return whole;
}

/** Moves each place toward its neighbours. Those that would collide move as one block. */
function straighten(layer, slack) {
  const blocks = [];
  for (const place of layer) {
    const neighbours = [...place.before, ...place.after];
    let block = {
      places: [place],
      shift: (neighbours.length ? mean(neighbours, "across") : place.across) - place.packedAt,
    };
    while (blocks.at(-1)?.shift > block.shift) {
      const last = blocks.pop();
      const places = [...last.places, ...block.places];
      block = {
        places,
        shift:
          (last.shift * last.places.length + block.shift * block.places.length) / places.length,
      };
    }
    blocks.push(block);
  }
  for (const { places, shift } of blocks) {
    for (const place of places) place.across = place.packedAt + Math.min(Math.max(shift, 0), slack);
  }
}
