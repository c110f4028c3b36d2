// Settling conflicts: for each hunk the user's side, the task's, or a text of their own.

import { IN_THE_COPY, resolve } from "./actions.js";
import { call } from "./api.js";
import { diff, load } from "./diff.js";
import { arrange, fill, h, keeper, visible } from "./dom.js";
import { button, empty, fileName, taskAddress } from "./parts.js";
import { previewed } from "./preview.js";
import { whenNear } from "./viewport.js";
import { counted } from "./wording.js";

const SIDES = { mine: "Mine", task: "The task's" };

export const inConflict = (task) => task.changes.filter((change) => change.conflicts.length > 0);

// What was chosen and typed outlasts a change to another part of the file, a visit elsewhere,
// and a reload.
const drafts = new Map(JSON.parse(sessionStorage.getItem("drafts")));
addEventListener("pagehide", () => {
  const begun = [...drafts].filter(([, hunks]) => hunks.some((each) => each.side || each.typed));
  sessionStorage.setItem("drafts", JSON.stringify(begun));
});
let groups = 0;

/** A hunk that has changed needs a new choice, but what was typed in its place is still there. */
function draftsOf(file, hunks) {
  const earlier = drafts.get(file) ?? [];
  const unused = new Set(earlier);
  const same = hunks.map(({ mine, task }) => {
    const draft = [...unused].find((each) => each.mine === mine && each.task === task);
    return unused.delete(draft) && draft;
  });
  const renewed = ({ mine, task }, at) =>
    same[at] || { mine, task, typed: unused.has(earlier[at]) ? earlier[at].typed : undefined };
  return drafts.set(file, hunks.map(renewed)).get(file);
}

function pane(rows, side) {
  const cells = rows.map((row) => [side === "mine" ? row[0] : row.at(-1), row.length > 1]);
  const piece = ([text, style]) => h("span", { class: style }, visible(text, "\t"));
  const line = ([cell, own]) => cell && h(own ? "div.code.own" : "div.code", cell[2].map(piece));
  const none =
    !cells.some(([cell, own]) => cell && own) && h("p.dim", "This side has no lines here.");
  return h("div.lines", cells.map(line), none);
}

/** `changed` is called whenever the draft has a new choice. */
function hunkChooser(hunk, count, draft, changed) {
  const name = `conflict ${++groups}`;
  const text = h("textarea", { "aria-label": `Text of hunk ${hunk.number}`, spellcheck: "false" });
  text.oninput = () => (draft.typed = text.value);
  const choose = (side) => {
    // Editing starts from the side that was chosen, or else from both.
    if (side === "edited") {
      const both = [hunk.mine.replace(/[^\n]$/, "$&\n"), hunk.task].join("");
      draft.start = hunk[draft.side] ?? draft.start ?? both;
      text.value = draft.typed ?? draft.start;
      text.rows = Math.min(text.value.split("\n").length + 1, 24);
    }
    draft.side = side;
    radios[side].checked = true;
    text.hidden = side !== "edited";
    changed();
  };
  const radio = (side) => [side, h("input", { type: "radio", name, onchange: () => choose(side) })];
  const radios = Object.fromEntries(["mine", "task", "edited"].map(radio));
  const option = (side, label, body) =>
    h(`div.option.${side}`, h("label", radios[side], label), body);
  const line = hunk.rows.find((row) => row.length > 1 && row[0])?.[0][0];
  const element = h(
    "fieldset",
    h("legend", `Hunk ${hunk.number} of ${count}`, line && ` · line ${line}`),
    h(
      "div.sides",
      Object.entries(SIDES).map(([side, label]) => option(side, label, pane(hunk.rows, side))),
      option("edited", "Edited", text),
    ),
  );
  text.hidden = true;
  const choice = () => (draft.side === "edited" ? { text: text.value } : draft.side);
  return { element, choose, choice, restore: () => draft.side && choose(draft.side) };
}

function byHunks(task, { path, key }, { hunks, digest }) {
  const footer = h("footer");
  const describe = (trial) => ({
    title: `Resolve ${path}?`,
    body: [
      h(
        "p",
        trial.hunks.length
          ? "A commit would then do this to your file:"
          : "Your file would stay as it is.",
      ),
      trial.hunks.length > 0 && h("div.excerpt", { tabindex: 0 }, diff(trial)),
      h("p", IN_THE_COPY),
    ],
    yes: "Resolve",
  });
  const report = () => {
    drafts.delete(`${task}/${path}`);
    return { headline: `Resolved ${path}` };
  };
  const settle = () => {
    const choices = choosers.map((each) => each.choice());
    previewed("resolve-hunks", { task, key, digest, choices }, describe, report);
  };
  const all = (label, side) =>
    button(label, () => choosers.forEach((each) => each.choose(side)), { style: "quiet" });
  const drawFooter = () => {
    const open = choosers.filter((each) => !each.choice()).length;
    const why = open > 0 && `${counted(open, "hunk")} left to choose.`;
    fill(
      footer,
      h("span.dim", why || "Every hunk has a choice."),
      hunks.length > 1 && [all("All mine", "mine"), all("All the task's", "task")],
      button("Resolve", settle, { why, style: "primary", name: `Resolve ${path}` }),
    );
  };
  const choosers = draftsOf(`${task}/${path}`, hunks).map((draft, at) =>
    hunkChooser(hunks[at], hunks.length, draft, drawFooter),
  );
  choosers.forEach((each) => each.restore());
  drawFooter();
  return [choosers.map((each) => each.element), footer];
}

/** A binary file, a link, a folder, or a file that one side has deleted. */
function asAWhole(task, { path }) {
  const take = (side) => {
    const run = () => resolve({ task, selectors: [path], take: side });
    const label = `Keep ${SIDES[side].toLowerCase()}`;
    return button(label, run, { name: `${label}: ${path}` });
  };
  const review = h("a", { href: `${taskAddress(task)}/review` }, "The review");
  const words = h("span.dim", "It can only be settled as a whole. ", review, " shows both sides.");
  return h("footer", words, Object.keys(SIDES).map(take));
}

function card([task, change]) {
  const body = h("div");
  const draw = (shown) => (shown.hunks.length ? byHunks : asAWhole)(task, change, shown);
  const read = () => load(body, call("conflict", { task, key: change.key }), draw);
  return h(
    "section.conflict-file.card",
    { "aria-label": change.path },
    h("header", h("h2", fileName(change)), h("span.dim", change.conflicts.join("; "))),
    whenNear(body, 200, read),
  );
}

export class Conflicts {
  element = h("div.conflict-files");
  #keep = keeper(card);

  update(task) {
    // A card is drawn anew only if a side has changed, since the user may be typing in it.
    const cards = this.#keep(
      inConflict(task).map(({ key, path, origin, conflicts, edited_in_workspace }) => [
        task.task,
        { key, path, origin, conflicts, edited_in_workspace },
      ]),
    );
    const review = h("a", { href: `${taskAddress(task.task)}/review` }, "Review and commit");
    arrange(this.element, cards.length ? cards : [empty("No file is in conflict", review)]);
  }
}
