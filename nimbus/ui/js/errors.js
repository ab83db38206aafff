// Task errors: each opens to its stack trace, and leads to its place in the worker's log.

import { path, tryGet } from "./api.js";
import { h } from "./dom.js";
import { clipped, count, firstLine, plural, some, time } from "./format.js";
import { to } from "./links.js";
import { callout, card, empty, link, sentence } from "./parts.js";

/** Enough of a message to find it in a log, and little enough for an address. */
const SOUGHT_LENGTH = 600;

const tone = (error) => (error.level === "warn" ? "warn" : "bad");

export const loadErrors = (topology, filter) => tryGet(path`topologies/${topology}/errors`, filter);

/** The newest error, if it is recent, as a way to all of them. */
export function errorCallout(topology, { errors: [error] = [] }) {
  if (!error?.recent) return null;
  const text = [
    h("b", error.component),
    ` at ${time(error.time_ms)}: `,
    clipped(firstLine(error.message), 130),
  ];
  return callout(
    tone(error),
    tone(error) === "bad" ? "Error" : "Warning",
    text,
    to.topology(topology, "errors"),
    "Details",
  );
}

export function errorsCard(topology, { errors, total, failure }, { openFirst = false } = {}) {
  if (failure) return card("Errors", empty(sentence(failure)));
  const entries = errors.map((error, index) => entry(topology, error, openFirst && index === 0));
  return card(
    "Errors",
    errors.length ? h("div", entries) : empty("No task has reported an error."),
    total > errors.length && h("span.quiet", `The newest ${errors.length} of ${count(total)}`),
  );
}

function entry(topology, error, isNewest) {
  const { message, component, tasks, worker } = error;
  // Opened once and then left to the reader, so a newer error does not close what is being read.
  return h(
    "details.entry",
    { key: `${component} ${message}`, "first-open": isNewest },
    h(
      "summary",
      h("span.pill", { class: error.recent && tone(error) }, error.level),
      h("b", component),
      h("span.gist", clipped(firstLine(message), 300)),
      tasks.length > 1 && h("span.quiet", plural(tasks.length, "task")),
      h("time", time(error.time_ms)),
    ),
    h(
      "div.body",
      h("pre", { tabindex: 0 }, message),
      h(
        "div.row",
        worker &&
          h(
            "a.button",
            {
              href: to.worker(topology, worker, "logs", {
                error: message.slice(0, SOUGHT_LENGTH).toWellFormed(),
              }),
            },
            "Show in the log",
          ),
        h(
          "span.quiet",
          `Task ${some(tasks)}`,
          component && [" of ", link(to.component(topology, component), component)],
          worker && [
            tasks.length > 1 ? ", latest on " : ", on ",
            link(to.worker(topology, worker), worker),
          ],
        ),
      ),
    ),
  );
}
