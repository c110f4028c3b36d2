// One changed file in the review: its facts, its symbols and, once opened, its diff.

import { call } from "./api.js";
import { diff, load } from "./diff.js";
import { showError } from "./dialogs.js";
import { fill, h } from "./dom.js";
import { now, whenNear } from "./viewport.js";
import { askForChanges } from "./notes.js";
import { badge, button, facts, fileName, lineCounts, remark, sign, verdictBadge } from "./parts.js";
import { headerOf } from "./selection.js";
import { headerBox, listsSymbols, symbols } from "./symbols.js";
import { capital, size, some } from "./wording.js";

const cards = new WeakMap();

/** What can be done to the file in a slot: `open(on)`, `tick()`, `review()` and `note()`. */
export function cardOf(slot) {
  now(slot);
  return cards.get(slot);
}

/** A slot stays empty until it nears the screen. `review` is the view that holds it. */
export function fileSlot(change, review) {
  const slot = h("section.file", { tabindex: -1, "aria-label": change.path });
  const lines = review.isOpen(change) ? Math.min(change.added + change.removed + 3, 40) : 0;
  return whenNear(slot, 44 + 20 * lines, () => cards.set(slot, card(slot, change, review)));
}

function card(slot, change, review) {
  const body = h("div.body");
  let [whole, loaded] = [false, false];
  const read = async () => {
    const answer = call("file", { task: review.task.task, key: change.key, whole });
    loaded = true;
    if (!(await load(body, answer, (shown) => contents(shown, change, review)))) loaded = false;
  };
  const open = (on = body.hidden) => {
    review.opened.set(change.path, on);
    show(on);
  };
  const show = (on) => {
    body.hidden = !on;
    toggle.setAttribute("aria-expanded", on);
    if (on && !loaded) whenNear(body, 20 * Math.min(change.added + change.removed + 2, 40), read);
  };
  const toggle = h(
    "button.toggle",
    { onclick: () => open() },
    sign(change.change),
    fileName(change),
  );
  const showWhole = () => {
    wholeButton.setAttribute("aria-pressed", (whole = !whole));
    loaded = false;
    open(true);
  };
  const wholeButton = h(
    "button.quiet",
    { onclick: showWhole, "aria-pressed": "false" },
    "Whole file",
  );
  const seen = h("input", { type: "checkbox", checked: review.reviewed.has(change.key) });
  seen.onchange = () => {
    review.mark(change, seen.checked).catch(showError);
    show(review.isOpen(change));
    if (slot.getBoundingClientRect().top < 0) slot.scrollIntoView();
  };
  const tick = review.selection.checkbox(change, change.path);
  const note = () => askForChanges(review.task, { path: change.path });
  const hasMore = !change.binary && change.kind === "file" && change.old_kind === "file";
  fill(
    slot,
    h(
      "header",
      tick,
      h("h3", toggle),
      verdictBadge(change.verdict),
      change.conflicts.length > 0 && badge("conflict", "red"),
      h(
        "span.measures",
        lineCounts(change),
        h("span.dim", size(change.kind ? change.size : change.old_size)),
      ),
      hasMore && wholeButton,
      button("Note", note, { style: "quiet", hint: "Ask for changes in this file" }),
      h("label.seen", seen, "Reviewed"),
    ),
    warnings(change),
    symbols(change, review.selection),
    body,
  );
  show(review.isOpen(change));
  return {
    open,
    show: () => {
      seen.checked = review.reviewed.has(change.key);
      show(review.isOpen(change));
    },
    note,
    tick: () => tick.click(),
    review: () => seen.click(),
  };
}

function warnings(change) {
  const { kind, old_kind, mode, old_mode } = change;
  const colour = { ask: "amber", deny: "red" }[change.verdict];
  const why = change.conflicts.join("; ");
  const plain = [
    kind && old_kind && kind !== old_kind && `was a ${old_kind}`,
    kind === old_kind && mode !== old_mode && `mode ${old_mode.toString(8)} → ${mode.toString(8)}`,
    change.link !== null && `symlink to ${change.link}`,
    change.origin && !change.edited && "moved, with the same contents",
    ...change.marks,
    change.unlabelled && `no symbols: ${change.unlabelled}`,
    change.merges && "merges with your edits",
    change.other_tasks.length && `also changed by ${some(change.other_tasks)}`,
  ].filter(Boolean);
  return [
    colour &&
      h(
        `p.warning.${colour}`,
        `Policy ${colour === "red" ? "denies this" : "asks"}: ${change.reasons.join("; ")}`,
      ),
    change.conflicts.length > 0 &&
      h("p.warning.red", change.clashes ? `In conflict: ${why}` : "Conflict markers remain"),
    plain.length > 0 && h("p.warning", facts(...plain)),
  ];
}

function contents(shown, change, review) {
  const { selection } = review;
  selection.learn(change, shown.shares ?? []);
  // Without a row of symbols, the header's box stands above those of the hunks.
  const header = headerOf(change) && !listsSymbols(change) && shown.shares?.length > 0;
  const tick = ({ number }) =>
    (header || shown.shares.length > 1) &&
    selection.checkbox(change, `hunk ${number} of ${change.path}`, "hunk", number);
  const onLine = (place) => askForChanges(review.task, { path: change.path, ...place });
  const draw = (side, options) =>
    side.pictures ? pictures(side, change, review) : diff(side, options);
  const own = [
    Boolean(header) && h("ul.symbols", h("li", headerBox(change, selection))),
    draw(shown, { tick, onLine }),
  ];
  if (!shown.workspace) return own;
  return [
    h("h4.side", "In your workspace, since the task started"),
    shown.workspace.deleted && remark("There is no such file now."),
    draw(shown.workspace),
    h("h4.side", "In the task"),
    own,
  ];
}

function pictures(shown, change, review) {
  const figure = (side) => {
    const caption = h("figcaption", capital(side));
    const onload = ({ target }) =>
      fill(caption, facts(capital(side), `${target.naturalWidth} × ${target.naturalHeight}`));
    const src = `pictures/${encodeURIComponent(review.task.task)}/${change.key}/${side}`;
    return h("figure", h("img", { src, alt: `${change.path}, ${side}`, onload }), caption);
  };
  return h("div.pictures", shown.pictures.map(figure));
}
