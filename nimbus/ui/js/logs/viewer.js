// The log card: choose a file, follow it, page through it, search it, or land on an error.

import { get } from "../api.js";
import { h } from "../dom.js";
import { bytes } from "../format.js";
import { changed, remember } from "../links.js";
import { callout, card, empty, sentence } from "../parts.js";
import { LogSearch } from "./search.js";
import { LogWindow } from "./window.js";

const ANSWER_MS = 4000;

const tone = (line) =>
  /\b(ERROR|FATAL)\b/.test(line.slice(0, 80))
    ? "bad"
    : /\bWARN\b/.test(line.slice(0, 80)) && "warn";
const pane = () => document.querySelector(".log");
const go = (query) => (location.hash = changed({ at: null, find: null, ...query }));

export function logViewer({ query, draw }) {
  let { file, error } = query;
  let at = /^\d+$/.test(query.at) ? Number(query.at) : null;
  let [files, text, search, failure, note] = [];
  let [follows, isClosed] = [false, false];
  /** What to do to the scroll position after the next drawing. */
  let scroll;
  let steps = Promise.resolve();

  /** When the step that is under way began. */
  let askedAt = null;
  let host = "This nimbus";

  /** One step at a time, since each begins where the last one ended. */
  function step(work) {
    steps = steps.then(async () => {
      askedAt = Date.now();
      try {
        await work();
        failure = null;
      } catch (cause) {
        failure = cause.status === 0 ? `${host} did not answer` : cause.message;
      }
      askedAt = null;
    });
    return steps;
  }

  const trouble = () =>
    failure ?? (askedAt && Date.now() - askedAt > ANSWER_MS && `${host} is not answering`);

  async function open(owner) {
    const { supervisor, topology, port } = owner;
    ({ files } = await get("logs/files", owner));
    if (error) {
      const place = await get("logs/locate", { supervisor, topology, port, text: error });
      [file, at, error] = [place.file, place.found ? place.offset : null];
      note =
        !place.found &&
        "This worker's log does not hold the error, so its end is shown. The task may have run elsewhere then.";
      remember({ error: null, file, at });
    }
    file ??= files.find((it) => it.kind !== "dump")?.path;
    if (!file) return;
    if (query.find)
      return void ((search = new LogSearch({ supervisor, file }, query.find)), searchOn());
    const opened = new LogWindow({ supervisor, file });
    await (at === null ? opened.showEnd() : opened.showAround(at));
    [text, follows] = [opened, at === null];
    scroll = follows ? toEnd : toFound;
  }

  async function follow() {
    await text.follow();
    if (follows) scroll = toEnd;
  }

  async function searchOn() {
    do await step(() => search.advance()).then(draw);
    while (search.wantsMore && !failure && !isClosed);
  }

  const toEnd = () => (pane().scrollTop = pane().scrollHeight);
  const toFound = () =>
    (pane().scrollTop = (pane().querySelector(".found")?.offsetTop ?? 0) - pane().clientHeight / 3);

  async function showEarlier() {
    follows = false;
    const first = pane().querySelector(".line");
    await step(() => text.addEarlier());
    scroll = () => (pane().scrollTop = first.offsetTop - 60);
    draw();
  }

  async function toggleFollow() {
    follows = !follows;
    if (follows)
      await step(() => text.showEnd()).then(
        () => ((scroll = toEnd), (at = null), remember({ at })),
      );
    draw();
  }

  /** Scrolling up to read stops the following, which would move the lines away. */
  function onscroll({ target }) {
    if (!follows || target.scrollHeight - target.scrollTop - target.clientHeight < 60) return;
    follows = false;
    draw();
  }

  const lines = () => [
    text.start > 0 && h("button", { key: "earlier", onclick: showEarlier }, "Show earlier lines"),
    text.lines.map((line) =>
      h(
        "span.line",
        {
          key: line.offset,
          class: [tone(line.text), line.offset === at && "found"].filter(Boolean).join(" "),
        },
        line.text,
      ),
    ),
    text.size === 0 && empty("The file is empty."),
    !follows &&
      h(
        "button",
        { key: "later", onclick: () => step(() => text.addLater()).then(draw) },
        text.isAtEnd ? "Look for new lines" : "Show later lines",
      ),
  ];

  const tools = () =>
    h(
      "div.row",
      h(
        "select",
        { "aria-label": "File", onchange: (event) => go({ file: event.target.value }) },
        files.map(({ path, size, kind }) =>
          h(
            "option",
            { value: path, selected: path === file, disabled: kind === "dump" },
            `${path.split("/").pop()} (${bytes(size)})`,
          ),
        ),
      ),
      h(
        "form",
        {
          onsubmit: (event) => (
            event.preventDefault(),
            go({ file, find: event.target.elements.find.value })
          ),
        },
        h("input", {
          type: "search",
          name: "find",
          value: query.find,
          placeholder: "Search this file",
          "aria-label": "Search this file",
        }),
      ),
      search && h("button", { onclick: () => go({}) }, "Back to the log"),
      text &&
        h(
          "button",
          { class: follows && "primary", "aria-pressed": String(follows), onclick: toggleFollow },
          follows ? "Following" : "Follow",
        ),
    );

  return {
    /**
     * `owner` is `{ supervisor, topology, port }`, with less for a daemon's own logs. The page does
     * not wait for this, or a sick supervisor would look like a sick nimbus.
     */
    load(owner) {
      if (owner.supervisor) host = "The supervisor";
      if (askedAt) return;
      if (!text && !search) step(() => open(owner)).then(draw);
      else if (follows) step(follow).then(draw);
    },
    view: () =>
      card(
        "Log",
        [
          trouble() && callout("bad", "Not live", sentence(trouble())),
          note && callout("", "Not found", note),
          h(
            "div.log",
            { key: "pane", tabindex: 0, onscroll, class: trouble() && "stale" },
            search
              ? search.view(searchOn)
              : text
                ? lines()
                : !failure && empty(files && !file ? "There is no log file." : "Loading…"),
          ),
        ],
        files?.length > 0 && tools(),
      ),
    drawn() {
      scroll?.();
      scroll = null;
    },
    close: () => (isClosed = true),
  };
}
