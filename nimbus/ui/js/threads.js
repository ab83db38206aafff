// A thread dump. It pauses a JVM for a moment, so it is taken once, and again only when asked.

import { tryGet } from "./api.js";
import { h } from "./dom.js";
import { time } from "./format.js";
import { card, empty, filterBox, sentence } from "./parts.js";

export function threads({ query, draw, refresh }) {
  let [dump, isAsked, filter] = [null, false, ""];

  function body() {
    if (!dump) return empty("Taking the dump…");
    if (dump.failure)
      return empty(sentence(dump.status === 0 ? "The dump did not come in time" : dump.failure));
    const shown = dump.text
      .split(/\n\n+/)
      .filter((thread) => thread.toLowerCase().includes(filter.toLowerCase()));
    return h(
      "div.log",
      { tabindex: 0 },
      shown.length
        ? shown.map((thread) => h("span.line.thread", thread))
        : empty("No thread matches."),
    );
  }

  return {
    /** `source` is `{ supervisor, port }`: without the port a supervisor, and without both nimbus. */
    load(source) {
      if (isAsked) return;
      isAsked = true;
      tryGet("threads", source).then((reply) => {
        // A link names the component to look at, but not every runtime names its threads for it.
        if (!filter && reply.text?.includes(query.find)) filter = query.find ?? "";
        dump = { ...reply, takenMs: Date.now() };
        draw();
      });
    },
    view: () =>
      card(
        "Thread dump",
        body(),
        h(
          "div.row",
          dump?.text && h("span.quiet", `Taken at ${time(dump.takenMs)}`),
          filterBox("Find a thread or a frame", filter, (value) => ((filter = value), draw())),
          h(
            "button",
            {
              disabled: !dump,
              onclick: () => (([dump, isAsked] = [null, false]), draw(), refresh()),
            },
            "Take another",
          ),
        ),
      ),
  };
}
