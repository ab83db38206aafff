// A page with a heading and tabs. Only the chosen tab is made and loaded.

import { tabs } from "../parts.js";

/**
 * `sections` maps each tab's id to `[label, make]`; the id of the first is "". What `make` returns
 * has `load(head)` and `view(data, head)`, where `head` is what the page's own `load` gave.
 */
export function tabbed({ chosen, href, sections, load, heading, counts, ...page }) {
  const id = Object.hasOwn(sections, chosen) ? chosen : "";
  const section = sections[id][1]();
  return {
    ...page,
    async load() {
      const head = await load();
      return { head, data: await section.load(head) };
    },
    view: ({ head, data }) => [
      heading(head),
      tabs(
        id,
        href,
        Object.entries(sections).map(([id, [label]]) => [id, label, counts?.(head)[id]]),
      ),
      section.view(data, head),
    ],
    drawn: section.drawn,
    close: section.close,
  };
}

/** The same section, loaded with what `pick` takes from the page's own data. */
export const about = (pick, section) => ({ ...section, load: (head) => section.load(pick(head)) });

/** The same section, loaded with nothing of the page's. */
export const alone = (section) => about(() => ({}), section);
