// The workspace's checkpoints, and whether its signed history verifies.

import { undoRedoOrBack } from "./actions.js";
import { call } from "./api.js";
import { quoting } from "./dialogs.js";
import { fill, h } from "./dom.js";
import { Folds } from "./folds.js";
import { badge, button, empty, facts, fileName, lineCounts, remark, sign } from "./parts.js";
import { whenNear } from "./viewport.js";
import { capital, counted, moment, number, oneLine, some } from "./wording.js";

function verification({ verified, entries, first_bad, problem, key_lost }) {
  if (key_lost) {
    const how = "Restore the key from a backup, or run `task check --repair`.";
    return h("p.banner.amber", h("span", `The history: ${problem}. `, quoting(how)));
  }
  if (!verified)
    return h(
      "p.banner.red",
      `The history does not verify${first_bad ? ` at entry ${first_bad}` : ""}: ${problem}`,
    );
  const count =
    entries.length === 1 ? "its one entry is" : `all ${number(entries.length)} entries are`;
  return (
    entries.length > 0 && h("p.banner.green", `The history verifies: ${count} signed and in order.`)
  );
}

export class Checkpoints {
  element = h("div.timeline");
  #folds = new Folds();
  #changes = new Map();
  #newest;

  async update() {
    const answer = (this.#newest = call("history"));
    const history = await answer;
    // Opening the tab reads too, so an older answer can come after a newer.
    if (answer !== this.#newest) return this.#newest;
    const items = history.checkpoints
      .toReversed()
      .map((each) => this.#checkpoint(each, history.entries));
    const none = empty(
      "No checkpoints yet",
      "Each commit to this workspace appears here, and can be undone.",
    );
    fill(this.element, verification(history), items.length ? h("ol", items) : none);
  }

  /** A checkpoint's changes never change, so they are read once, when it nears the screen. */
  #files(checkpoint, count) {
    const row = (change) => {
      const name = [sign(change.change), fileName(change)];
      const request = ["checkpoint-file", { checkpoint, path: change.path }];
      // A plain move, or an empty folder, has no lines to show.
      return change.edited && (change.kind ?? change.old_kind) !== "folder"
        ? this.#folds.file(request, name, lineCounts(change))
        : h("li", h("div.line.plain", name));
    };
    const element = h("section.step");
    const draw = () =>
      fill(
        element,
        this.#folds.list(`checkpoint ${checkpoint}`, this.#changes.get(checkpoint), row),
      );
    if (this.#changes.has(checkpoint)) return draw();
    return whenNear(element, 28 * Math.min(count, 13), async () => {
      try {
        this.#changes.set(checkpoint, await call("checkpoint", { checkpoint }));
        draw();
      } catch (error) {
        fill(element, remark(error.message));
      }
    });
  }

  #checkpoint({ checkpoint, task, title, time, paths, state }, entries) {
    const name = `checkpoint ${checkpoint}`;
    const one = (action, done) => {
      const why =
        state === "trimmed"
          ? "Its changes were dropped to save space."
          : state === done && `It is ${done}.`;
      const run = () => undoRedoOrBack(action, { checkpoint });
      return button(capital(action), run, { why, name: `${capital(action)} ${name}` });
    };
    const about = facts(capital(name), `task ${task}`, moment(time));
    const header = h(
      "header",
      h("div", h("h3", oneLine(title) || capital(name)), about),
      badge(state, state === "standing" ? "green" : "grey"),
      one("undo", "undone"),
      one("redo", "standing"),
    );
    const event = (entry) =>
      `${entry.action} at ${moment(entry.time)}` +
      (entry.approved.length ? `, approving ${some(entry.approved, 3)}` : "");
    const events = entries.filter((entry) => entry.checkpoint === checkpoint).map(event);
    const files = paths.length > 0 && this.#files(checkpoint, paths.length);
    return h(
      "li.entry",
      h("div.card", header, files, events.length > 0 && h("footer", facts(...events))),
    );
  }
}
