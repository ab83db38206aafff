// Shows the page that the address names and keeps it fresh, or says that it is not.
//
// A page is `{ trail, load, view, drawn?, close? }`: `load` fetches, and `view` describes the DOM.

import { h, render } from "./dom.js";
import { time } from "./format.js";
import { current, to } from "./links.js";
import { cluster } from "./pages/cluster.js";
import { component } from "./pages/component.js";
import { supervisor } from "./pages/supervisor.js";
import { topology } from "./pages/topology.js";
import { worker } from "./pages/worker.js";
import { sentence } from "./parts.js";
import { themeButton } from "./theme.js";
import { takeTokenFromAddress } from "./token.js";

const PAGES = new Map(Object.entries({ cluster, topology, component, worker, supervisor }));
const REFRESH_MS = 2000;
/** Figures older than this are not called live, even while a call is still under way. */
const LIVE_MS = 7000;
const ANSWER_MS = 4000;

/** The page on show, with its latest data or error. */
let visit;

function open() {
  takeTokenFromAddress();
  visit?.page.close?.();
  const {
    parts: [name = "cluster", ...parts],
    query,
  } = current();
  const opened = (visit = { key: location.hash });
  opened.page = (PAGES.get(name) ?? cluster)(parts, {
    query,
    // Never at once: a page may ask from the blur that drawing it causes.
    draw: () => queueMicrotask(draw),
    refresh: () => refresh(opened),
  });
  document.title = [...opened.page.trail.map(([label]) => label).reverse(), "JStorm"].join(" · ");
  draw();
  scrollTo(0, 0);
  document.querySelector("main").focus({ preventScroll: true });
  refresh(opened);
}

async function refresh(opened) {
  clearTimeout(opened.timer);
  const turn = (opened.turn = {});
  opened.askedAt = Date.now();
  const outcome = await opened.page.load().then(
    (data) => ({ data, error: null, loadedAt: Date.now() }),
    (error) => ({ error }),
  );
  if (opened !== visit || turn !== opened.turn) return;
  Object.assign(opened, outcome, { askedAt: null });
  if (!document.hidden)
    opened.timer = setTimeout(() => opened === visit && refresh(opened), REFRESH_MS);
  draw();
}

/** Figures also age in a hidden tab, which asks for none. That is no trouble of nimbus's. */
function condition() {
  const { error, askedAt, loadedAt } = visit;
  const isOld = Date.now() - loadedAt > LIVE_MS;
  const isUnanswered = askedAt && Date.now() - askedAt > ANSWER_MS && (isOld || !loadedAt);
  return error || isUnanswered ? "troubled" : isOld ? "old" : "fresh";
}

function draw() {
  const { page, data, error, key } = visit;
  visit.condition = condition();
  const isStale = visit.condition !== "fresh";
  const isShown = data && error?.status !== 404 && !error?.leaderUrl;
  const [state, label] = isStale
    ? ["stale", "Not live"]
    : data
      ? ["live", "Live"]
      : ["", "Loading"];
  render(
    document.body,
    h(
      "header.top",
      h(
        "a.brand",
        { href: to.cluster() },
        h("img", { src: "ui/icon.svg", alt: "", width: 22, height: 22 }),
        "JStorm",
      ),
      h(
        "nav.trail",
        { "aria-label": "Breadcrumb" },
        page.trail.map(([label, href]) => h("a", { href }, label)),
      ),
      h("span.pulse", { class: state, role: "status" }, label),
      h("a.quiet", { href: "api/v1/openapi.json" }, "API"),
      themeButton(),
    ),
    visit.condition === "troubled" && trouble(error, isShown),
    h("main", { key, tabindex: -1, class: isStale && "stale" }, isShown && page.view(data)),
    page.overlay,
  );
  if (isShown) page.drawn?.();
}

function trouble(error, showsOldFigures) {
  const notice = (title, ...rest) => h("div.notice", { role: "alert" }, h("h1", title), rest);
  if (error?.leaderUrl) {
    const href = error.leaderUrl + location.hash;
    return notice(
      "This nimbus is a follower",
      h("p", "The leader has the figures, and takes the changes."),
      h("a.button.primary", { href }, `Open the leader at ${new URL(href).host}`),
      h("a", { href: to.cluster("logs") }, "See the log of this nimbus"),
    );
  }
  if (error?.status === 404) {
    const [label, href] = visit.page.trail.at(-2) ?? ["the cluster", to.cluster()];
    return notice(
      "Not running",
      h("p", sentence(error.message)),
      h(
        "div.row",
        h("a.button", { href }, `Back to ${label}`),
        h("a.button", { href: to.cluster("timeline") }, "See the timeline"),
      ),
    );
  }
  return h(
    "div.banner",
    { role: "alert" },
    h("strong", sentence(error?.message ?? `Nimbus at ${location.host} is not answering`)),
    showsOldFigures && ` What you see is from ${time(visit.loadedAt)}.`,
    " Trying again. ",
    error?.status === 503 && h("a", { href: to.cluster("logs") }, "See the log of this nimbus"),
  );
}

addEventListener("hashchange", open);
addEventListener("keydown", (event) => {
  const search = document.querySelector("input[type=search]");
  if (event.key !== "/" || !search || event.target.matches("input")) return;
  event.preventDefault();
  search.focus();
});
document.addEventListener("visibilitychange", () => document.hidden || refresh(visit));
setInterval(() => visit.condition !== condition() && draw(), 500);
open();
