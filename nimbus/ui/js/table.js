// A table that sorts and pages, so that thousands of rows cost no more to draw than a few.

import { h } from "./dom.js";
import { count } from "./format.js";
import { empty } from "./parts.js";

const collator = new Intl.Collator("en", { numeric: true });

/**
 * Returns a function from columns and rows to the table, which remembers its order and page.
 * A column is `{ title, value, show?, hint?, text?, optional?, grain? }`. `show(value, row)` draws a cell,
 * `text` marks a column of words, and an `optional` one is left out while it has no value.
 * Values within a `grain` sort as equal, so that noise does not shuffle the rows.
 * The first column tells the rows apart, by its `key` if its value does not.
 */
export function table(
  draw,
  { sortBy, descending = false, pageRows = 25, none = "Nothing here." } = {},
) {
  let page = 0;
  /** While the pointer is over the table its rows keep their places, so that a click hits its aim. */
  let [isPointedAt, places] = [false, null];

  function sort(column) {
    descending = sortBy === column.title ? !descending : !column.text;
    [sortBy, page, places] = [column.title, 0, null];
    draw();
  }

  function sorted(rows, column) {
    if (!column) return rows;
    const compare = column.text
      ? collator.compare
      : (a, b) =>
          column.grain ? Math.round(a / column.grain) - Math.round(b / column.grain) : a - b;
    const keyed = rows.map((row) => [column.value(row), row]);
    keyed.sort(([a], [b]) =>
      a == null || b == null ? (a == null) - (b == null) : compare(a, b) * (descending ? -1 : 1),
    );
    return keyed.map(([, row]) => row);
  }

  const head = (column) =>
    h(
      "th",
      {
        scope: "col",
        class: !column.text && "number",
        "aria-sort": column.title === sortBy && (descending ? "descending" : "ascending"),
      },
      h("button", { title: column.hint, onclick: () => sort(column) }, column.title),
    );

  function cell({ value, show = (it) => it, text }, row) {
    return h("td", { class: !text && "number" }, show(value(row), row));
  }

  function pager(total) {
    const turn = (by, label, disabled) =>
      h("button", { disabled, onclick: () => ((page += by), draw()) }, label);
    const last = Math.min(total, (page + 1) * pageRows);
    return h(
      "footer.pager",
      `${count(page * pageRows + 1)}–${count(last)} of ${count(total)}`,
      turn(-1, "Previous", page === 0),
      turn(1, "Next", last === total),
    );
  }

  return (allColumns, rows) => {
    if (rows.length === 0) return empty(none);
    const columns = allColumns.filter(
      (column) => column && (!column.optional || rows.some((row) => column.value(row) != null)),
    );
    page = Math.min(page, Math.ceil(rows.length / pageRows) - 1);
    const keyOf = columns[0].key ?? columns[0].value;
    const ordered = sorted(
      rows,
      columns.find((column) => column.title === sortBy),
    );
    if (isPointedAt && places)
      ordered.sort(
        (a, b) => (places.get(keyOf(a)) ?? rows.length) - (places.get(keyOf(b)) ?? rows.length),
      );
    places = new Map(ordered.map((row, index) => [keyOf(row), index]));
    const shown = ordered.slice(page * pageRows, (page + 1) * pageRows);
    return [
      h(
        "div.scrolls",
        { onpointerenter: () => (isPointedAt = true), onpointerleave: () => (isPointedAt = false) },
        h(
          "table",
          h("thead", h("tr", columns.map(head))),
          h(
            "tbody",
            shown.map((row) =>
              h(
                "tr",
                { key: keyOf(row) },
                columns.map((column) => cell(column, row)),
              ),
            ),
          ),
        ),
      ),
      rows.length > pageRows && pager(rows.length),
    ];
  };
}
