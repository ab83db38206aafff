// The small pieces that every page is made of.

import { h } from "./dom.js";
import * as format from "./format.js";

const TONES = {
  active: "good",
  up: "good",
  leader: "good",
  killed: "bad",
  down: "bad",
  unhealthy: "bad",
  inactive: "",
  follower: "",
};

export const status = (word) => h("span.pill", { class: TONES[word] ?? "warn" }, word);
export const link = (href, ...label) => h("a", { href }, label);
export const empty = (...text) => h("p.empty", text);

/** A message of nimbus as a sentence, with its `commands` set as code. */
export function sentence(message) {
  // One that begins with a user's name keeps its case.
  const text = /^(no|the|this|a|cannot|there|nimbus|supervisor) /.test(message)
    ? format.capitalized(message)
    : message;
  return text
    .replace(/(?<![.!?])$/, ".")
    .split("`")
    .map((part, index) => (index % 2 ? h("code", part) : part));
}

export const heading = (title, badge, facts, actions) =>
  h(
    "div.heading",
    h(
      "div",
      h("div.title", h("h1", title), badge),
      h(
        "ul.facts",
        facts.filter(Boolean).map((fact) => h("li", fact)),
      ),
    ),
    actions,
  );

/** `items` are `[id, label, count]`; the first is the default. */
export const tabs = (chosen, href, items) =>
  h(
    "nav.tabs",
    { "aria-label": "Sections" },
    items.map(([id, label, count]) =>
      h(
        "a",
        { href: href(id), "aria-current": id === (chosen ?? "") && "page" },
        label,
        count > 0 && h("span.count", count),
      ),
    ),
  );

export const card = (title, body, tools) =>
  h("section.card", { key: title, "aria-label": title }, h("header", h("h2", title), tools), body);

export const tiles = (...items) =>
  h(
    "dl.tiles",
    { key: "tiles" },
    items
      .filter(Boolean)
      .map(([label, value, note, tone]) =>
        h(
          "div",
          { "data-tile": label },
          h("dt", label),
          h("dd.value", { class: tone }, value),
          h("dd.note", note),
        ),
      ),
  );

/** What needs attention, with the way to it. */
export const callout = (tone, label, text, href, action) =>
  h(
    "div.callout",
    { class: tone },
    h("strong", label),
    h("p", text),
    href && link(href, `${action} →`),
  );

export const callouts = (...items) => h("div.callouts", { key: "callouts" }, items);

/** A share from 0 to 1, as a bar that warns when nearly full. */
export function meter(share, label = format.percent(share)) {
  if (share == null) return format.UNKNOWN;
  return h(
    "span.meter",
    { class: share >= 0.8 && "high" },
    label,
    h("i", { "--share": Math.min(1, share) }),
  );
}

/** One choice of a few. */
export const choice = (label, chosen, options, choose) =>
  h(
    "div.choice",
    { role: "group", "aria-label": label },
    options.map(([value, text]) =>
      h(
        "button",
        { type: "button", "aria-pressed": String(value === chosen), onclick: () => choose(value) },
        text,
      ),
    ),
  );

export const filterBox = (label, value, onchange) =>
  h("input", {
    type: "search",
    placeholder: label,
    "aria-label": label,
    value,
    oninput: (event) => onchange(event.target.value),
  });
