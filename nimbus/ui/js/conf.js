// The settings of nimbus, a supervisor or a topology. Secrets arrive masked.

import { get } from "./api.js";
import { h } from "./dom.js";
import { remember } from "./links.js";
import { card, choice, filterBox } from "./parts.js";
import { table } from "./table.js";

const shown = (value) => (typeof value === "string" ? value : JSON.stringify(value));
const code = (text) => h("span.mono.wraps", text);

export function conf(route, { query, draw }) {
  let { filter = "", show = "changed" } = query;
  const settings = table(draw, { sortBy: "Key", pageRows: 100, none: "No setting matches." });
  const update = () => (remember({ filter, show: show === "all" ? show : null }), draw());
  const columns = [
    { title: "Key", text: true, value: (row) => row.key, show: code },
    { title: "Value", text: true, value: (row) => shown(row.value), show: code },
  ];
  return {
    load: () => get(route),
    view(reply) {
      const matches = (row) =>
        `${row.key} ${shown(row.value)}`.toLowerCase().includes(filter.trim().toLowerCase());
      // A search looks everywhere, so that a default is not mistaken for a key that does not exist.
      const rows = reply.settings.filter((row) =>
        filter ? matches(row) : show === "all" || !row.is_default,
      );
      return card(
        "Conf",
        h("div.settings", settings(columns, rows)),
        h(
          "div.row",
          !filter &&
            choice(
              "Settings",
              show,
              [
                ["changed", "Changed"],
                ["all", "All"],
              ],
              (value) => ((show = value), update()),
            ),
          filterBox("Find a key or a value", filter, (value) => ((filter = value), update())),
        ),
      );
    },
  };
}
