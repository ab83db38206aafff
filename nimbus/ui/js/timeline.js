// What the daemons did, and why.

import { get } from "./api.js";
import { h } from "./dom.js";
import { time } from "./format.js";
import { to } from "./links.js";
import { card, empty, link } from "./parts.js";

const TONES = { worker_died: "bad", supervisor_left: "bad", moved: "warn", warning: "warn", submitted: "good", worker_started: "good", supervisor_joined: "good" };
const PAGE_EVENTS = 100;

const nameOf = (id) => id.replace(/-\d+-\d+$/, "");

/** With `more`, the address of the whole timeline, it shows only the latest few events. */
export function timeline(filter, { refresh }, more) {
  let limit = more ? 6 : PAGE_EVENTS;

  function event({ seq, time_ms, kind, topology, supervisor, port, text }) {
    const name = topology && nameOf(topology);
    return h("li.event", { key: seq }, h("time", time(time_ms)), h("i", { class: TONES[kind] }),
      h("p", name && !filter.topology && [link(to.topology(name), name), " "], h("span.lines", text)),
      name && supervisor && port && link(to.supervisor(supervisor, "logs", { topology: name, port }), "Log"));
  }

  return {
    load: (known) => get("timeline", { ...filter, ...known, limit }),
    view: ({ events }) => card(more ? "Latest events" : "Timeline", [
      events.length ? h("ol", events.map(event)) : empty("Nothing has happened yet."),
      !more && events.length === limit && h("footer.pager", h("button", { onclick: () => ((limit += PAGE_EVENTS), refresh()) }, "Show earlier events")),
    ], more && link(more, "Timeline →")),
  };
}
