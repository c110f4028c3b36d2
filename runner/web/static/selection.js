// What is ticked: whole files, or their symbols and hunks. A tick ends when its file changes.

import { h } from "./dom.js";
import { counted } from "./wording.js";

const WHOLE = true;
const isHunk = (part) => /^#\d+$/.test(part);

// As for selectors, a symbol includes its members.
const covers = (outer, part) =>
  outer === part ||
  (outer !== "" && [".", " › "].some((joiner) => part.startsWith(outer + joiner)));

export class Selection {
  #ticks = new Map();
  #changes = [];
  #painters = new WeakMap();

  constructor(onchange) {
    this.onchange = onchange;
  }

  follow(changes) {
    const keys = new Set(changes.map((change) => change.key));
    this.#changes = changes;
    for (const key of this.#ticks.keys()) if (!keys.has(key)) this.#ticks.delete(key);
  }

  setAll(changes, on) {
    for (const { key } of changes) on ? this.#ticks.set(key, WHOLE) : this.#ticks.delete(key);
    for (const box of document.querySelectorAll("input.tick")) this.#painters.get(box)?.();
    this.onchange();
  }

  isWhole = (change) => this.#ticks.get(change.key) === WHOLE;

  /** A checkbox for a file, or for `part`, which is one of its `parts`. */
  checkbox(change, label, part, parts) {
    const box = h("input.tick", { type: "checkbox", "aria-label": `Select ${label}` });
    const paint = () => {
      const ticks = this.#ticks.get(change.key) ?? [];
      box.checked =
        ticks === WHOLE || (part !== undefined && ticks.some((each) => covers(each, part)));
      box.indeterminate = part === undefined && ticks.length > 0;
    };
    box.onchange = () => {
      if (part === undefined) return this.setAll([change], box.checked);
      const now = this.isWhole(change) ? parts : (this.#ticks.get(change.key) ?? []);
      const others = now.filter((each) => !covers(each, part) && !covers(part, each));
      const next = box.checked ? [...others, part] : others;
      next.length ? this.#ticks.set(change.key, next) : this.#ticks.delete(change.key);
      this.setAll([]);
    };
    this.#painters.set(box, paint);
    paint();
    return box;
  }

  /** Null if nothing is ticked. */
  get picked() {
    const changes = [];
    const selectors = [];
    const counts = { file: 0, symbol: 0, hunk: 0 };
    for (const change of this.#changes) {
      const ticks = this.#ticks.get(change.key);
      if (!ticks) continue;
      changes.push({ ...change, partly: ticks !== WHOLE });
      for (const part of ticks === WHOLE ? [null] : ticks) {
        selectors.push(part === null ? change.path : `${change.path}::${part}`);
        counts[part === null ? "file" : isHunk(part) ? "hunk" : "symbol"] += 1;
      }
    }
    const kinds = Object.entries(counts).filter(([, count]) => count);
    const summary = kinds.map(([noun, count]) => counted(count, noun)).join(", ");
    return changes.length ? { changes, selectors, summary } : null;
  }
}
