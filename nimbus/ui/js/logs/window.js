// The part of a log file that is on show. It moves over the file, and holds a bounded number of lines.

import { get } from "../api.js";

const LINES_MAX = 3000;
const PAGE_BYTES = 48 << 10;
const LEAD_IN_BYTES = 4 << 10;

export class LogWindow {
  lines = [];

  /** `source` is `{ supervisor, file }`. */
  constructor(source) {
    this.source = source;
  }

  get isAtEnd() {
    return this.end >= this.size;
  }

  async showEnd() {
    Object.assign(this, await this.#read({}));
  }

  async showAround(offset) {
    const [before, after] = await Promise.all([
      offset > 0 && this.#read({ to: offset, bytes: LEAD_IN_BYTES }),
      this.#read({ from: offset }),
    ]);
    Object.assign(
      this,
      after,
      before && { start: before.start, lines: [...before.lines, ...after.lines] },
    );
  }

  async addEarlier() {
    const page = await this.#read({ to: this.start });
    if (page.generation !== this.generation) return this.showEnd();
    const lines = [...page.lines, ...this.lines];
    Object.assign(this, {
      start: page.start,
      end: lines[LINES_MAX]?.offset ?? this.end,
      lines: lines.slice(0, LINES_MAX),
    });
  }

  async addLater() {
    const page = await this.#read({ from: this.end, generation: this.generation });
    const hasRotated = page.start !== this.end;
    const lines = (hasRotated ? page.lines : [...this.lines, ...page.lines]).slice(-LINES_MAX);
    Object.assign(this, page, { lines, start: lines[0]?.offset ?? page.start });
  }

  /** Skips ahead if the log grows faster than it can be shown. */
  async follow() {
    await this.addLater();
    if (this.size - this.end > PAGE_BYTES) await this.showEnd();
  }

  #read(range) {
    return get("logs/page", { ...this.source, bytes: PAGE_BYTES, ...range });
  }
}
