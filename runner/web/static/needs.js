// The offer to tick what the ticked changes need. The server works that out, as for a commit.

import { call } from "./api.js";
import { fill, h } from "./dom.js";
import { button } from "./parts.js";
import { headerOf, symbolName } from "./selection.js";
import { number } from "./wording.js";

const LISTED = 5;

export class Needs {
  element = h("div.needs", { "aria-live": "polite" });
  #asked = null;
  #queue = Promise.resolve();

  constructor(selection) {
    this.selection = selection;
  }

  update(task, picked) {
    const whole = picked?.changes.filter((change) => !change.partly).length;
    const only = picked && whole < task.changes.length && picked.selectors;
    const asked = only && JSON.stringify([task.digest, only]);
    if (asked === this.#asked) return;
    this.#asked = asked;
    fill(this.element);
    // One question at a time, and of those that wait only the newest.
    this.#queue = this.#queue.then(async () => {
      if (!asked || asked !== this.#asked) return;
      // What cannot be committed has no offer. Commit itself says why.
      const unmet = await call("needs", { task: task.task, only }).catch(() => []);
      if (asked === this.#asked) this.#draw(this.#boxes(task, unmet));
    });
  }

  /** The boxes that are not ticked yet, each with the names for which it is needed. */
  #boxes(task, unmet) {
    const changes = new Map(task.changes.map((change) => [change.path, change]));
    const boxes = new Map();
    for (const { path, symbol, name } of unmet) {
      const change = changes.get(path);
      if (!change) continue;
      const part = change.symbols.some((each) => each.name === symbol && !each.frame);
      // The frame of a new file comes with any of its symbols.
      if (!part && symbol === "" && unmet.some((each) => each.path === path && each.symbol)) continue;
      const moves = symbol === null && change.origin && change.symbols.length && headerOf(change);
      const [kind, label] = part
        ? ["symbol", `${symbolName(symbol)} in ${path}`]
        : moves
          ? ["header", `the move of ${path}`]
          : ["file", path];
      if (this.selection.amount(change, kind, symbol) === "all") continue;
      if (!boxes.has(label)) boxes.set(label, { box: [change, kind, symbol], names: new Set() });
      if (name && !symbol?.endsWith(name)) boxes.get(label).names.add(name);
    }
    return [...boxes];
  }

  #draw(boxes) {
    if (!boxes.length) return;
    const item = ([label, { names }]) =>
      h("li", h("code", label), names.size > 0 && ` (for ${[...names].slice(0, 3).join(", ")})`);
    const more = boxes.length > LISTED && h("li", `and ${number(boxes.length - LISTED)} more`);
    const tick = () => boxes.forEach(([, { box }]) => this.selection.add(...box));
    fill(
      this.element,
      h(
        "div.banner.amber",
        h("strong", "What is ticked also needs"),
        h("ul", boxes.slice(0, LISTED).map(item), more),
        button("Tick what it needs", tick),
      ),
    );
  }
}
