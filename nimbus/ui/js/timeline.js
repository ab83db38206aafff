// What the daemons did, and why.

import { get } from "./api.js";
import { h } from "./dom.js";
import { capitalized, clipped, firstLine, time } from "./format.js";
import { to } from "./links.js";
import { callout, card, empty, link } from "./parts.js";

const TONES = {
  worker_died: "bad",
  supervisor_left: "bad",
  moved: "warn",
  warning: "warn",
  submitted: "good",
  worker_started: "good",
  supervisor_joined: "good",
};
const PAGE_EVENTS = 100;
const LATEST_EVENTS = 6;
const RECENT_MS = 600_000;

const nameOf = (id) => id.replace(/-\d+-\d+$/, "");

/** Events spell out their topology's id, which reads better as its name. */
function mentioning(text, id, named) {
  const parts = (text.startsWith(nameOf(id)) ? text : capitalized(text)).split(id);
  return parts.length > 1
    ? parts.map((part, index) => [index > 0 && named, part])
    : text.includes(nameOf(id))
      ? parts
      : [named, ": ", text];
}

/** The latest death among `events`, if it is recent, as a callout that leads to `href(event)`. */
export function deathCallout({ events }, href, action) {
  const deaths = events.filter(
    (event) => event.kind === "worker_died" && Date.now() - event.time_ms < RECENT_MS,
  );
  if (deaths.length === 0) return null;
  const [last] = deaths;
  const text = [
    `At ${time(last.time_ms)}, `,
    clipped(firstLine(last.text).replace(` of ${last.topology}`, ""), 240),
    ".",
    deaths.length > 1 && ` There were at least ${deaths.length} deaths in the last ten minutes.`,
  ];
  return callout("bad", "Worker died", text, href(last), action);
}

/** With `more`, the address of the whole timeline, it shows only the latest few events. */
export function timeline(filter, { refresh }, more) {
  let limit = PAGE_EVENTS;

  function event({ seq, time_ms, kind, topology, supervisor, port, text }) {
    const name = topology && nameOf(topology);
    const named = filter.topology ? name : link(to.topology(name), name);
    return h(
      "li.event",
      { key: seq },
      h("time", time(time_ms)),
      h("i", { class: TONES[kind] }),
      h("p", topology ? mentioning(text, topology, named) : capitalized(text)),
      name &&
        supervisor &&
        port &&
        link(to.supervisor(supervisor, "logs", { topology: name, port }), "Log"),
    );
  }

  return {
    load: (known) => get("timeline", { ...filter, ...known, limit }),
    view: ({ events }) =>
      card(
        more ? "Latest events" : "Timeline",
        [
          events.length
            ? h("ol", events.slice(0, more ? LATEST_EVENTS : limit).map(event))
            : empty("Nothing has happened yet."),
          !more &&
            events.length === limit &&
            h(
              "footer.pager",
              h(
                "button",
                { onclick: () => ((limit += PAGE_EVENTS), refresh()) },
                "Show earlier events",
              ),
            ),
        ],
        more && link(more, "Timeline →"),
      ),
  };
}
