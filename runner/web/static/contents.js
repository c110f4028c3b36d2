// The list of files beside the review. Only the rows in sight exist, since there may be thousands.

import { arrange, h, keeper } from "./dom.js";
import { lineCounts, sign } from "./parts.js";

const ROW_HEIGHT = 26;
const SPARE_ROWS = 10;

export const folderOf = (path) => path.slice(0, path.lastIndexOf("/") + 1);

export class Contents {
  #entries = [];
  #rows = h("div");
  #kept = keeper((entry) => this.#row(entry));
  element = h(
    "nav.index",
    { "aria-label": "Changed files", onscroll: () => this.#draw() },
    this.#rows,
  );

  /** `goTo` is given a file's place in the list. */
  constructor(goTo) {
    this.goTo = goTo;
  }

  update(changes, reviewed) {
    this.#entries = changes.flatMap((change, at) => {
      const entry = { change, at, seen: reviewed.has(change.key) };
      const folder = folderOf(change.path);
      return folder && folder !== folderOf(changes[at - 1]?.path ?? "")
        ? [{ folder }, entry]
        : entry;
    });
    this.#draw();
  }

  #draw() {
    const first = Math.max(Math.floor(this.element.scrollTop / ROW_HEIGHT) - SPARE_ROWS, 0);
    const count = Math.ceil(Math.max(screen.height, innerHeight) / ROW_HEIGHT) + 2 * SPARE_ROWS;
    const start = Math.min(first, Math.max(this.#entries.length - count, 0));
    this.#rows.style.height = `${this.#entries.length * ROW_HEIGHT}px`;
    this.#rows.style.paddingTop = `${start * ROW_HEIGHT}px`;
    arrange(this.#rows, this.#kept(this.#entries.slice(start, start + count)));
  }

  #row({ folder, change, at, seen }) {
    if (folder) return h("p", folder);
    const { path, conflicts, verdict } = change;
    const classes = [
      conflicts.length ? "deny" : verdict,
      seen && "seen",
      path.includes("/") && "inner",
    ];
    const attributes = {
      class: classes.filter(Boolean).join(" "),
      title: path,
      onclick: () => this.goTo(at),
      // Out of the tab order, which would otherwise run through every file before the first diff.
      tabindex: -1,
    };
    const name = h("span.name", path.slice(folderOf(path).length));
    return h("button", attributes, sign(change.change), name, lineCounts(change));
  }
}
