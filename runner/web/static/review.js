// The review: every changed file, and the bar that acts on those that are ticked.

import { commit, rollback } from "./actions.js";
import { save } from "./api.js";
import { footnotes } from "./footnotes.js";
import { Contents, folderOf } from "./contents.js";
import { arrange, fill, h, keeper } from "./dom.js";
import { cardOf, fileSlot } from "./file.js";
import { GitWork } from "./git.js";
import { scrollAndHold } from "./viewport.js";
import { asking, busy, whyNoCommit } from "./availability.js";
import { button, empty } from "./parts.js";
import { prefer, preferences } from "./preferences.js";
import { Selection } from "./selection.js";
import { counted, number } from "./wording.js";

const LARGE_DIFF = 1500;
const FILES_A_GROUP = 100;
const compare = (a, b) => (a > b) - (a < b);

export class Review {
  opened = new Map();
  reviewed = new Set();
  selection = new Selection(() => this.#drawBar());

  #marksMadeHere = new Map();
  #listed = [];
  #slots = keeper((change) => fileSlot(change, this));
  #shown = [];
  #all = h("input", { type: "checkbox", "aria-label": "Select all" });
  #filter = h("input", {
    type: "search",
    placeholder: "Filter files",
    "aria-label": "Filter files",
  });
  #summary = h("span.summary");
  #footnotes = h("div");
  #git = new GitWork();
  #contents = new Contents((at) => this.#goTo(this.#shown[at]));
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
    this.#footnotes,
    this.#bar,
    h("div.columns", this.#contents.element, this.#files),
    this.#nothing,
  );

  constructor() {
    this.#all.onchange = () => this.selection.setAll(this.#listed, this.#all.checked);
    this.#filter.oninput = () => this.#drawFiles();
  }

  update(task) {
    this.task = task;
    // The server's answer may be older than a mark that the user has just set.
    const saved = new Set(task.reviewed);
    const keys = task.changes.map((change) => change.key);
    this.reviewed = new Set(keys.filter((key) => this.#marksMadeHere.get(key) ?? saved.has(key)));
    this.selection.follow(task.changes);
    fill(this.#footnotes, footnotes(task, this.#git));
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
    this.#marksMadeHere.set(change.key, on);
    this.opened.delete(change.path);
    this.#contents.update(this.#listed, this.reviewed);
    this.#drawBar();
    return save("mark", { task: this.task.task, key: change.key, on });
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
    const at = this.#shown.indexOf(document.activeElement.closest(".file"));
    if (at >= 0) return this.#goTo(this.#shown[at + (forward ? 1 : -1)]);
    const top = this.#bar.getBoundingClientRect().bottom;
    const inSight = (parent) =>
      [...(parent?.children ?? [])].find((each) => each.getBoundingClientRect().bottom > top);
    this.#goTo(inSight(inSight(this.#files)));
  }

  #goTo(slot) {
    if (!slot) return;
    cardOf(slot);
    scrollAndHold(slot);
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
    this.#shown = this.#slots(this.#listed.map(({ steps, ...change }) => change));
    const focused = document.activeElement.closest(".file");
    this.#group();
    // A file keeps the keyboard's focus when its card is drawn anew.
    if (focused && !focused.contains(document.activeElement)) {
      const again = this.#shown.find((slot) => slot.ariaLabel === focused.ariaLabel);
      again?.focus({ preventScroll: true });
    }
    this.#bar.hidden = !changes.length;
    const why = changes.length
      ? empty("No file matches", "Try a part of a file's path.")
      : this.task.git.some((line) => line.changes.length)
        ? empty("Only git work", "The files that it changes are listed above. Press one to read it.")
        : empty("No file changes", "What the task changes appears here as it works.");
    fill(this.#nothing, !this.#listed.length && why);
    this.#contents.update(this.#listed, this.reviewed);
    this.#drawBar();
  }

  /** The browser skips a whole group that is out of sight, which keeps each frame cheap. */
  #group() {
    const groups = [];
    for (let at = 0; at < this.#shown.length; at += FILES_A_GROUP) {
      const group = this.#files.children[groups.length] ?? h("div");
      arrange(group, this.#shown.slice(at, at + FILES_A_GROUP));
      groups.push(group);
    }
    arrange(this.#files, groups);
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
