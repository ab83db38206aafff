// A search through one log file, from its end backwards. Each call scans a part of a large file.

import { get } from "../api.js";
import { h } from "../dom.js";
import { bytes } from "../format.js";
import { changed } from "../links.js";
import { empty } from "../parts.js";

const MATCHES_AT_ONCE = 100;

export class LogSearch {
  matches = [];

  constructor(source, text) {
    Object.assign(this, { source, text });
  }

  /** Still short of a screenful, with some of the file left. */
  get wantsMore() {
    return this.next !== null && this.matches.length < MATCHES_AT_ONCE;
  }

  async advance() {
    const { matches, next } = await get("logs/search", {
      ...this.source,
      text: this.text,
      ignore_case: true,
      to: this.next,
      limit: MATCHES_AT_ONCE,
    });
    this.matches = [...this.matches, ...matches].sort((a, b) => b.offset - a.offset);
    this.next = next;
  }

  view(searchOn) {
    const match = ({ offset, text }) =>
      h(
        "a.line",
        { key: offset, href: changed({ file: this.source.file, at: offset, find: null }) },
        marked(text, this.text),
      );
    return [
      this.matches.map(match),
      this.next === null && this.matches.length === 0 && empty(`No line holds “${this.text}”.`),
      this.wantsMore && empty("Searching…", this.next && ` ${bytes(this.next)} to go.`),
      this.next != null &&
        !this.wantsMore &&
        h("button", { onclick: searchOn }, "Find earlier lines"),
    ];
  }
}

function marked(line, sought) {
  const pattern = new RegExp(`(${sought.replace(/[^\w\s]/g, "\\$&")})`, "i");
  return line.split(pattern).map((part, index) => (index % 2 ? h("mark", part) : part));
}
