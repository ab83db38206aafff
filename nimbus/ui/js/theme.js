// Light or dark: as the system says, until the user chooses.

import { h } from "./dom.js";

const KEY = "jstorm.theme";
const systemIsDark = matchMedia("(prefers-color-scheme: dark)");
const root = document.documentElement;

function apply() {
  root.dataset.theme = localStorage.getItem(KEY) ?? (systemIsDark.matches ? "dark" : "light");
  dispatchEvent(new Event("themechange"));
}

function toggle() {
  const toDark = root.dataset.theme !== "dark";
  if (toDark === systemIsDark.matches) localStorage.removeItem(KEY);
  else localStorage.setItem(KEY, toDark ? "dark" : "light");
  apply();
}

systemIsDark.onchange = apply;
apply();

export const color = (name) => getComputedStyle(root).getPropertyValue(`--${name}`);

export function themeButton() {
  const label = "Switch between light and dark";
  return h(
    "button.icon",
    { onclick: toggle, title: label, "aria-label": label },
    h(
      "svg",
      { viewBox: "0 0 16 16", width: 16, height: 16 },
      h("circle", {
        cx: 8,
        cy: 8,
        r: 6.25,
        fill: "none",
        stroke: "currentColor",
        "stroke-width": 1.5,
      }),
      h("path", { d: "M8 2a6 6 0 0 1 0 12z", fill: "currentColor" }),
    ),
  );
}
