// The review: every changed file, and the bar that acts on those that are ticked.

import { asking, busy, commit, rollback, whyNoCommit } from "./actions.js";
import { call } from "./api.js";
import { asides } from "./asides.js";
import { arrange, fill, h, keeper } from "./dom.js";
import { cardOf, fileSlot } from "./file.js";
import { button, empty, lineCounts, sign } from "./parts.js";
import { prefer, preferences } from "./preferences.js";
import { Selection } from "./selection.js";
import { counted, number } from "./wording.js";

const LARGE_DIFF = 1500;
const folderOf = (path) => path.slice(0, path.lastIndexOf("/") + 1);
const compare = (a, b) => (a > b) - (a < b);

export class Review {
  opened = new Map();
  reviewed = new Set();
  selection = new Selection(() => this.#drawBar());

  #listed = [];
  #slots = keeper((change) => fileSlot(change, this));
  #links = keeper((entry) => this.#link(entry));
  #all = h("input", { type: "checkbox", "aria-label": "Select all" });
  #filter = h("input", {
    type: "search",
    placeholder: "Filter files",
    "aria-label": "Filter files",
  });
  #summary = h("span.summary");
  #asides = h("div");
  #index = h("nav.index", { "aria-label": "Changed files" });
  #files = h("div.files");
  #nothing = h("div");
  #bar = h(
    "div.bar",
    this.#all,
    this.#summary,
    this.#filter,
    button("Expand all", () => this.expandAll(true), { style: "quiet" }),
    button("Collapse all", () => this.expandAll(false), { style: "quiet" }),
  );
  element = h(
    "div.review",
    this.#asides,
    this.#bar,
    h("div.columns", this.#index, this.#files),
    this.#nothing,
  );

  constructor() {
    this.#all.onchange = () => this.selection.setAll(this.#listed, this.#all.checked);
    this.#filter.oninput = () => this.#drawFiles();
  }

  update(task) {
    this.task = task;
    this.reviewed = new Set(task.reviewed);
    this.selection.follow(task.changes);
    fill(this.#asides, asides(task));
    this.#drawFiles();
  }

  isOpen(change) {
    const worthIt =
      change.edited &&
      change.added + change.removed <= LARGE_DIFF &&
      !this.reviewed.has(change.key);
    return (
      this.opened.get(change.path) ??
      ((preferences.expanded && worthIt) || change.conflicts.length > 0)
    );
  }

  mark(change, on) {
    on ? this.reviewed.add(change.key) : this.reviewed.delete(change.key);
    this.opened.delete(change.path);
    this.#drawIndex();
    this.#drawBar();
    return call("mark", { task: this.task.task, key: change.key, on });
  }

  expandAll(expanded) {
    prefer({ expanded });
    this.opened = new Map(this.task.changes.map((change) => [change.path, expanded]));
    for (const slot of this.#files.querySelectorAll(".file:not(:empty)")) cardOf(slot).show();
  }

  focusFilter = () => this.#filter.focus();

  /** The file that has the focus, and what can be done to it. */
  get current() {
    const slot = document.activeElement.closest(".file");
    return slot && cardOf(slot);
  }

  move(forward) {
    const slot = document.activeElement.closest(".file");
    const inSight = () =>
      [...this.#files.children].find((each) => each.getBoundingClientRect().bottom > 60);
    this.#goTo(slot ? slot[forward ? "nextElementSibling" : "previousElementSibling"] : inSight());
  }

  #goTo(slot) {
    if (!slot) return;
    cardOf(slot);
    slot.scrollIntoView();
    slot.focus({ preventScroll: true });
  }

  #drawFiles() {
    const { changes } = this.task;
    const wanted = this.#filter.value.toLowerCase();
    this.#listed = changes.filter((change) => change.path.toLowerCase().includes(wanted));
    this.#listed.sort(
      (a, b) => compare(folderOf(a.path), folderOf(b.path)) || compare(a.path, b.path),
    );
    // A card does not show its steps, and need not be drawn anew for them.
    arrange(this.#files, this.#slots(this.#listed.map(({ steps, ...change }) => change)));
    this.#bar.hidden = !changes.length;
    const why = changes.length
      ? empty("No file matches", "Try a part of a file's path.")
      : empty("No file changes", "What the task changes appears here as it works.");
    fill(this.#nothing, !this.#listed.length && why);
    this.#drawIndex();
    this.#drawBar();
  }

  #drawIndex() {
    const entries = this.#listed.flatMap(
      ({ path, key, change, added, removed, verdict, conflicts }, at) => {
        const state = conflicts.length ? "deny" : verdict;
        const entry = { path, change, added, removed, state, seen: this.reviewed.has(key) };
        const folder = folderOf(path);
        return folder && folder !== folderOf(this.#listed[at - 1]?.path ?? "")
          ? [{ folder }, entry]
          : entry;
      },
    );
    arrange(this.#index, this.#links(entries));
  }

  #link({ folder, path, state, seen, ...change }) {
    if (folder) return h("p", folder);
    const onclick = () =>
      this.#goTo(this.#files.children[this.#listed.findIndex((each) => each.path === path)]);
    const classes = [state, seen && "seen", path.includes("/") && "inner"]
      .filter(Boolean)
      .join(" ");
    const name = h("span.name", path.slice(folderOf(path).length));
    // Out of the tab order, which would else run through every file before the first diff.
    return h(
      "button",
      { onclick, class: classes, title: path, tabindex: -1 },
      sign(change.change),
      name,
      lineCounts(change),
    );
  }

  #drawBar() {
    const { task, selection } = this;
    const picked = selection.picked;
    this.#all.checked = this.#listed.length > 0 && this.#listed.every(selection.isWhole);
    this.#all.indeterminate = Boolean(picked) && !this.#all.checked;
    if (!picked) {
      const matching =
        this.#listed.length < task.changes.length ? `${number(this.#listed.length)} of ` : "";
      const files = h("strong", matching + counted(task.changes.length, "file"));
      fill(this.#summary, files, h("span.dim", `${number(this.reviewed.size)} reviewed`));
      return;
    }
    const verb = asking(task, picked.changes).length ? "Approve and commit" : "Commit";
    fill(
      this.#summary,
      h("strong", `${picked.summary} selected`),
      button(`${verb} selected`, () => commit(task, picked), {
        style: "primary",
        why: whyNoCommit(task, picked.changes),
      }),
      button("Discard selected", () => rollback(task, picked), { why: busy(task) }),
      button("Select none", () => selection.setAll(task.changes, false), { style: "quiet" }),
    );
  }
}
