// The workspace's checkpoints, and whether its signed history verifies.

import { undoRedoOrBack } from "./actions.js";
import { call } from "./api.js";
import { quoting } from "./dialogs.js";
import { fill, h } from "./dom.js";
import { Folds } from "./folds.js";
import { badge, button, empty, facts, fileName } from "./parts.js";
import { capital, counted, moment, number, oneLine } from "./wording.js";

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
    const about = facts(capital(name), `task ${task}`, moment(time), counted(paths.length, "path"));
    const header = h(
      "header",
      h("div", h("h3", oneLine(title) || capital(name)), about),
      badge(state, state === "standing" ? "green" : "grey"),
      one("undo", "undone"),
      one("redo", "standing"),
    );
    const row = (path) =>
      this.#folds.file(["checkpoint-file", { checkpoint, path }], fileName({ path }));
    const event = (entry) =>
      `${entry.action} at ${moment(entry.time)}` +
      (entry.approved.length ? `, ${number(entry.approved.length)} approved` : "");
    const events = entries.filter((entry) => entry.checkpoint === checkpoint).map(event);
    const files = paths.length > 0 && h("section.step", this.#folds.list(name, paths, row));
    return h(
      "li.entry",
      h("div.card", header, files, events.length > 0 && h("footer", facts(...events))),
    );
  }
}
