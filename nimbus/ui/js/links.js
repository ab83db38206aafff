// The address of every page. All that a page shows is named in it, so any view can be shared.

import { path, withQuery } from "./api.js";

const page = (base, tab, query) => withQuery(`#/${base}${tab ? `/${tab}` : ""}`, query);

export const to = {
  cluster: (tab, query) => page("cluster", tab, query),
  topology: (name, tab, query) => page(path`topology/${name}`, tab, query),
  component: (name, component) => page(path`component/${name}/${component}`),
  worker: (name, address, tab, query) => page(path`worker/${name}/${address}`, tab, query),
  supervisor: (id, tab, query) => page(path`supervisor/${id}`, tab, query),
};

/** The decoded parts and the query of the present address. */
export function current() {
  const [, route, query] = location.hash.match(/^#?\/?([^?]*)\??(.*)$/s);
  const decode = (part) =>
    new URLSearchParams(`part=${part.replace(/[+&]/g, encodeURIComponent)}`).get("part");
  return {
    parts: route.split("/").filter(Boolean).map(decode),
    query: Object.fromEntries(new URLSearchParams(query)),
  };
}

/** The present address with some of its query changed. */
export const changed = (query) =>
  withQuery(location.hash.split("?")[0] || "#/", { ...current().query, ...query });

/** Notes a choice in the address, without leaving the page. */
export const remember = (query) => history.replaceState(null, "", changed(query));
