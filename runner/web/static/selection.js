// What is ticked: whole files, or their parts. A tick ends when its file changes.
//
// The parts of a file are ticked by symbol or by hunk, never both. The boxes of the other kind show
// how much of them that takes. The file's header, which is its move and its mode, goes with either.

import { h } from "./dom.js";
import { counted } from "./wording.js";

const WHOLE = true;

/** What a file's header says, if that can be taken apart from its edits. */
export function headerOf({ origin, kind, old_kind, mode, old_mode, edited, binary }) {
  if (kind !== "file" || old_kind !== "file" || !edited || binary) return "";
  return [origin && "the move", mode !== old_mode && "the mode"].filter(Boolean).join(" and ");
}

export const symbolName = (name) => name || "the top level";

/** A file that became a folder, or the reverse, can move only together with what is under it. */
function groupsOf(changes) {
  const groups = new Map();
  for (const { path, kind, old_kind } of changes) {
    if (!kind || !old_kind || (kind === "folder") === (old_kind === "folder")) continue;
    const isUnder = (other) => `${other}/`.startsWith(`${path}/`);
    const own = changes.filter((each) => isUnder(each.path) || isUnder(each.origin ?? ""));
    const group = [...new Set(own.flatMap((each) => groups.get(each.key) ?? each))];
    for (const { key } of group) groups.set(key, group);
  }
  return groups;
}

export class Selection {
  /** By a change's key: WHOLE, or its `header`, and the names or numbers of one `kind`. */
  #ticks = new Map();
  /** By a change's key: for each hunk, the symbols that have a share in it. */
  #shares = new Map();
  #changes = [];
  #groups = new Map();
  #painters = new WeakMap();

  constructor(onchange) {
    this.onchange = onchange;
  }

  follow(changes) {
    const keys = new Set(changes.map((change) => change.key));
    [this.#changes, this.#groups] = [changes, groupsOf(changes)];
    for (const known of [this.#ticks, this.#shares]) {
      for (const key of known.keys()) if (!keys.has(key)) known.delete(key);
    }
  }

  /** A file's hunks are known once its diff is loaded. */
  learn(change, shares) {
    this.#shares.set(change.key, shares);
  }

  get saved() {
    return { ticks: [...this.#ticks], shares: [...this.#shares] };
  }

  set saved({ ticks, shares }) {
    [this.#ticks, this.#shares] = [new Map(ticks), new Map(shares)];
  }

  setAll(changes, on) {
    const groups = new Set(changes.map((change) => this.#groups.get(change.key) ?? [change]));
    for (const { key } of [...groups].flat()) {
      on ? this.#ticks.set(key, WHOLE) : this.#ticks.delete(key);
    }
    for (const box of document.querySelectorAll("input.tick")) this.#painters.get(box)?.();
    this.onchange();
  }

  isWhole = (change) => this.#ticks.get(change.key) === WHOLE;

  /** How much of a box is ticked: "all", "some" or "none". */
  amount(change, kind, id) {
    const tick = this.#ticks.get(change.key);
    if (!tick || tick === WHOLE) return tick ? "all" : "none";
    if (kind === "file") return "some";
    if (kind === "header") return tick.header ? "all" : "none";
    const others = () =>
      kind === "hunk" ? this.#shares.get(change.key)[id - 1] : this.#hunksOf(change, id);
    const related = kind === tick.kind ? [id] : others();
    const count = related.filter((each) => tick.parts.includes(each)).length;
    return !count ? "none" : count < related.length ? "some" : "all";
  }

  /** What showed as wholly ticked stays so. A change of kind drops what showed as partly ticked. */
  set(change, kind, id, on) {
    if (kind === "file" || this.#groups.has(change.key)) return this.setAll([change], on);
    const has = (...box) => this.amount(change, ...box) === "all";
    const usual = this.#ticks.get(change.key)?.kind ?? (change.symbols.length ? "symbol" : "hunk");
    const [by, header] = kind === "header" ? [usual, on] : [kind, has("header")];
    const all = this.#parts(change, by);
    const parts = all.filter((each) => (kind === by && each === id ? on : has(by, each)));
    const tick = { kind: by, parts, header: header && Boolean(headerOf(change)) };
    const count = parts.length + tick.header;
    if (!count || count === all.length + Boolean(headerOf(change))) {
      return this.setAll([change], count > 0);
    }
    this.#ticks.set(change.key, tick);
    this.setAll([]);
  }

  /** Tick a box, and lose nothing that is ticked: among hunks, a symbol comes as all of its own. */
  add(change, kind, id) {
    if (kind !== "symbol" || this.#ticks.get(change.key)?.kind !== "hunk") {
      return this.set(change, kind, id, true);
    }
    for (const number of this.#hunksOf(change, id)) this.set(change, "hunk", number, true);
  }

  #hunksOf(change, name) {
    const shares = this.#shares.get(change.key);
    return shares.flatMap((names, at) => (names.includes(name) ? at + 1 : []));
  }

  #parts(change, kind) {
    if (kind === "hunk") return this.#shares.get(change.key).map((_, at) => at + 1);
    return change.symbols.filter((symbol) => !symbol.frame).map((symbol) => symbol.name);
  }

  /** `kind` is "file", "header", "symbol" with a name, or "hunk" with a number. */
  checkbox(change, label, kind = "file", id) {
    const box = h("input.tick", { type: "checkbox", "aria-label": `Select ${label}` });
    const paint = () => {
      const amount = this.amount(change, kind, id);
      [box.checked, box.indeterminate] = [amount === "all", amount === "some"];
    };
    box.onchange = () => this.set(change, kind, id, box.checked);
    this.#painters.set(box, paint);
    paint();
    return box;
  }

  /** Null if nothing is ticked. Each selector means what its box does, and nothing else. */
  get picked() {
    const [changes, selectors, names] = [[], [], []];
    const counts = { file: 0, symbol: 0, hunk: 0, move: 0, mode: 0 };
    const paths = this.#changes.flatMap(({ path, origin }) => [path, origin ?? path]);
    const alike = paths.filter((path) => path.includes("::"));
    for (const change of this.#changes) {
      const { key, path, origin, symbols } = change;
      const tick = this.#ticks.get(key);
      if (!tick) continue;
      // A file may be named like a selector, but none lies under another file.
      const start = path + (alike.some((each) => each.startsWith(`${path}::`)) ? "/::" : "::");
      const add = (noun, name, selector) => {
        selectors.push(selector);
        names.push(noun === "file" ? path : `${path}: ${name}`);
        counts[noun] += 1;
      };
      changes.push({ ...change, partly: tick !== WHOLE });
      if (tick === WHOLE) add("file", "", path);
      if (tick.header) add(origin ? "move" : "mode", headerOf(change), `${start}#0`);
      if (tick.kind === "hunk") {
        for (const at of tick.parts) add("hunk", `hunk ${at}`, `${start}#${origin ? "=" : ""}${at}`);
      } else if (tick.kind === "symbol") {
        const ticked = new Set(tick.parts);
        for (const { name, selector } of symbols.filter((each) => ticked.has(each.name))) {
          add("symbol", symbolName(name), selector);
        }
      }
    }
    const kinds = Object.entries(counts).filter(([, count]) => count);
    const summary = kinds.map(([noun, count]) => counted(count, noun)).join(", ");
    return changes.length ? { changes, selectors, names, summary } : null;
  }
}
