// The review: every changed file, and the bar that acts on those that are ticked.

import { commit, rollback } from "./actions.js";
import { save } from "./api.js";
import { footnotes } from "./footnotes.js";
import { Contents, folderOf } from "./contents.js";
import { arrange, fill, h, keeper } from "./dom.js";
import { cardOf, fileSlot } from "./file.js";
import { GitWork } from "./git.js";
import { readingsDone } from "./live.js";
import { Needs } from "./needs.js";
import { keepPlaceOf } from "./place.js";
import { hold, scrollAndHold } from "./viewport.js";
import { asking } from "./availability.js";
import { button, empty } from "./parts.js";
import { prefer, preferences } from "./preferences.js";
import { Selection } from "./selection.js";
import { breaksByPath } from "./symbols.js";
import { counted, number } from "./wording.js";

const LARGE_DIFF = 1500;
const FILES_A_GROUP = 100;
// With less of a file than this in sight, its name is not.
const LEAST_IN_SIGHT = 32;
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
  #actions = h("span.actions");
  #needs = new Needs(this.selection);
  #footnotes = h("div");
  #git = new GitWork();
  #contents = new Contents((at) => this.#goTo(this.#shown[at]));
  #files = h("div.files");
  #nothing = h("div");
  #bar = h("div.bar", this.#all, this.#summary, this.#actions, this.#filter);
  element = h(
    "div.review",
    this.#footnotes,
    this.#bar,
    h("div.columns", this.#contents.element, this.#files),
    this.#nothing,
    this.#needs.element,
  );

  constructor() {
    this.#all.onchange = () => this.selection.setAll(this.#listed, this.#all.checked);
    this.#filter.oninput = () => this.#drawFiles();
    this.#filter.onkeydown = (event) => this.#leaveFilter(event);
    this.#files.addEventListener("focusin", ({ target }) => {
      if (target.matches(":focus-visible")) requestAnimationFrame(() => this.#uncover(target));
    });
    // The bar wraps on a narrow screen, and what sticks below it must know how high it is.
    new ResizeObserver(() => {
      const height = this.#bar.offsetHeight;
      if (height) document.documentElement.style.setProperty("--bar", `${height}px`);
    }).observe(this.#bar);
  }

  update(task) {
    this.task = task;
    const place = keepPlaceOf(this);
    if (place) {
      [this.#filter.value, this.opened] = [place.filter, new Map(place.opened)];
      this.selection.saved = place.selection;
    }
    // The server's answer may be older than a mark that the user has just set.
    const saved = new Set(task.reviewed);
    const keys = task.changes.map((change) => change.key);
    const isMarked = (key) => this.#marksMadeHere.get(key)?.on ?? saved.has(key);
    const differs = keys.some((key) => isMarked(key) !== this.reviewed.has(key));
    this.reviewed = new Set(keys.filter(isMarked));
    if (differs) this.#showCards();
    this.selection.follow(task.changes);
    fill(this.#footnotes, footnotes(task, this.#git));
    this.#drawFiles();
    if (place) this.#returnTo(place);
  }

  /** How many changes the filter hides. */
  get hidden() {
    return this.task.changes.length - this.#listed.length;
  }

  get place() {
    const stuck = this.#bar.getBoundingClientRect().top <= 0;
    const slot = stuck ? this.#topmost() : null;
    return {
      filter: this.#filter.value,
      opened: [...this.opened],
      selection: this.selection.saved,
      file: slot?.ariaLabel,
      past: slot ? -slot.getBoundingClientRect().top : scrollY,
    };
  }

  #returnTo({ file, past }) {
    if (!file) return hold(() => scrollTo(0, past));
    const slot = this.#shown.find((each) => each.ariaLabel === file);
    if (!slot) return;
    // A file grows as it is drawn, but only while it is in sight.
    hold(() => {
      const { top, height } = slot.getBoundingClientRect();
      if (slot.isConnected) scrollBy(0, top + Math.min(past, height));
    });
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
    const mine = { on };
    this.#marksMadeHere.set(change.key, mine);
    this.opened.delete(change.path);
    this.#contents.update(this.#listed, this.reviewed);
    this.#drawBar();
    // Once every answer is newer than the mark, the server decides: another tab may change it.
    return save("mark", { task: this.task.task, key: change.key, on }).finally(async () => {
      await readingsDone();
      if (this.#marksMadeHere.get(change.key) === mine) this.#marksMadeHere.delete(change.key);
    });
  }

  expandAll(expanded) {
    prefer({ expanded });
    this.opened = new Map(this.task.changes.map((change) => [change.path, expanded]));
    this.#showCards();
  }

  #showCards() {
    for (const slot of this.#files.querySelectorAll(".file:not(:empty)")) cardOf(slot).show();
  }

  focusFilter = () => this.#filter.focus();

  /** Enter keeps the filter, and Escape clears it. */
  #leaveFilter(event) {
    if (!["Enter", "Escape"].includes(event.key) || event.isComposing) return;
    event.preventDefault();
    if (event.key === "Escape") this.#filter.value = "";
    this.#drawFiles();
    this.#filter.blur();
    this.#topmost()?.focus({ preventScroll: true });
  }

  /** What can be done to the file with the focus. If that is out of sight, the topmost gets it. */
  get current() {
    const focused = document.activeElement.closest(".file");
    if (!focused || this.#inSight(focused)) return focused && cardOf(focused);
    const slot = this.#topmost();
    if (!slot || !this.#inSight(slot)) return null;
    slot.focus({ preventScroll: true });
    return cardOf(slot);
  }

  move(forward) {
    const focused = document.activeElement.closest(".file");
    if (!focused || !this.#inSight(focused)) return this.#goTo(this.#topmost());
    this.#goTo(this.#shown[this.#shown.indexOf(focused) + (forward ? 1 : -1)]);
  }

  #isBelowBar = (element) =>
    element.getBoundingClientRect().bottom - LEAST_IN_SIGHT >
    this.#bar.getBoundingClientRect().bottom;

  #inSight = (slot) =>
    this.#isBelowBar(slot) && slot.getBoundingClientRect().top + LEAST_IN_SIGHT < innerHeight;

  /** The first file that is not scrolled past. Groups that are, need not be measured inside. */
  #topmost() {
    for (const group of [...this.#files.children].filter(this.#isBelowBar)) {
      const slot = [...group.children].find(this.#isBelowBar);
      if (slot) return slot;
    }
  }

  /** The browser counts a control as in sight even when something sticky lies over it. */
  #uncover(control) {
    const header = control.closest(".file").firstElementChild;
    if (!header || control.matches(".file")) return;
    const cover = header.contains(control) ? this.#bar : header;
    const { top, bottom } = control.getBoundingClientRect();
    const above = cover.getBoundingClientRect().bottom - top;
    const below = bottom - Math.min(this.#needs.element.getBoundingClientRect().top, innerHeight);
    if (above > 0) scrollBy(0, -above - 8);
    else if (below > 0) scrollBy(0, below + 8);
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
    this.#listed = changes.filter(({ path, origin }) =>
      [path, origin].some((each) => each?.toLowerCase().includes(wanted)),
    );
    this.#listed.sort(
      (a, b) => compare(folderOf(a.path), folderOf(b.path)) || compare(a.path, b.path),
    );
    // A card does not show its steps, and need not be drawn anew for them.
    const breaks = breaksByPath(this.task);
    const drawn = ({ steps, ...change }) => ({ ...change, breaks: breaks.get(change.path) ?? [] });
    this.#shown = this.#slots(this.#listed.map(drawn));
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
    this.#needs.update(task, picked);
    if (!picked) {
      const matching =
        this.#listed.length < task.changes.length ? `${number(this.#listed.length)} of ` : "";
      const files = h("strong", matching + counted(task.changes.length, "file"));
      fill(this.#summary, files, h("span.dim", `${number(this.reviewed.size)} reviewed`));
      fill(
        this.#actions,
        button("Expand all", () => this.expandAll(true), { style: "quiet" }),
        button("Collapse all", () => this.expandAll(false), { style: "quiet" }),
      );
      return;
    }
    const verb = asking(task, picked.changes).length ? "Approve and commit" : "Commit";
    const listed = new Set(this.#listed.map((change) => change.key));
    const unseen = picked.changes.filter((change) => !listed.has(change.key)).length;
    fill(
      this.#summary,
      h("strong", `${picked.summary} selected`),
      unseen > 0 && h("span.dim", `the filter hides ${counted(unseen, "ticked file")}`),
    );
    fill(
      this.#actions,
      button(`${verb} selected`, () => commit(task, picked), { style: "primary" }),
      button("Discard selected", () => rollback(task, picked)),
      button("Select none", () => selection.setAll(task.changes, false), { style: "quiet" }),
    );
  }
}
