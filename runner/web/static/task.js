// A task's page: its state, the actions on all of it, and its tabs.

import * as actions from "./actions.js";
import { call } from "./api.js";
import { Checkpoints } from "./checkpoints.js";
import { Conflicts, inConflict } from "./conflicts.js";
import { quoting, toast } from "./dialogs.js";
import { arrange, fill, h } from "./dom.js";
import { MOD } from "./keys.js";
import { askForChanges, askToResolve, queuedNotes } from "./notes.js";
import * as availability from "./availability.js";
import {
  button,
  command,
  facts,
  reply,
  standingBadge,
  taskAddress,
  taskLink,
  totalCounts,
} from "./parts.js";
import { questions } from "./questions.js";
import { Review } from "./review.js";
import { portLinks, stopButton } from "./runs.js";
import { Screen } from "./screen.js";
import { Timeline } from "./timeline.js";
import { capital, counted, number, oneLine, some } from "./wording.js";

// How a run ended, by the standing that says so.
const ENDINGS = {
  failed: ({ exit_code }) => `failed with code ${exit_code}`,
  "timed-out": () => "timed out",
  limited: ({ limit }) => `was ended by its limit on ${limit}`,
  interrupted: () => "was interrupted",
  stopped: () => "was stopped",
};

export class TaskPage {
  #head = h("div.head");
  #tabs = {
    review: new Review(),
    conflicts: new Conflicts(),
    screen: new Screen(),
    timeline: new Timeline(),
    checkpoints: new Checkpoints(),
  };
  element = h("div");

  constructor(name) {
    this.name = name;
  }

  get review() {
    return this.tab === "review" ? this.#tabs.review : null;
  }

  async read() {
    this.task = await call("task", { task: this.name });
    // The keys act on the ticks from every tab, so those must end there too.
    this.#tabs.review.selection.follow(this.task.changes);
    await this.show(this.tab);
  }

  async show(tab) {
    this.tab = Object.hasOwn(this.#tabs, tab) ? tab : "review";
    if (!this.task) return;
    const view = this.#tabs[this.tab];
    fill(
      this.#head,
      this.#title(),
      questions([this.task]),
      this.#banners(),
      this.#resume(),
      this.#lastReply(),
      queuedNotes(this.task),
      this.#nav(),
      // Screen readers move by headings, and the views' own begin a level lower.
      h("h2.unseen", capital(this.tab)),
    );
    arrange(this.element, [this.#head, view.element]);
    await view.update(this.task);
  }

  /** The actions for the keyboard. They apply to what is ticked, or else to everything. */
  press(name) {
    const { why, run } = this.#actions(this.#tabs.review.selection.picked, true)[name];
    why ? toast(why) : run();
  }

  /** For one who may expect an action on everything to take less. */
  #caution(byKey) {
    const { review } = this.#tabs;
    if (review.selection.picked) return "This takes everything, not only what is ticked.";
    if (review.task && review.hidden > 0) {
      return "This takes everything, also the files that the filter hides.";
    }
    return byKey && "Nothing is ticked, so this takes everything.";
  }

  #actions(picked, byKey) {
    const caution = () => !picked && this.#caution(byKey);
    const { task } = this;
    const last = availability.lastDone(task);
    const action = (label, why, key, run) => ({
      label,
      why,
      run,
      hint: key && `${MOD}+Shift+${key}`,
    });
    return {
      note: action("Ask for changes", false, null, () => askForChanges(task)),
      undo: action(`Undo ${last.name}`.trim(), last.why, "U", () =>
        actions.undoRedoOrBack("undo", last.target),
      ),
      rollback: action("Roll back", availability.whyNoRollback(task), "Backspace", () =>
        actions.rollback(task, picked, caution()),
      ),
      commit: action(
        availability.asking(task).length ? "Approve and commit" : "Commit all",
        availability.whyNoCommit(task),
        "Enter",
        () => actions.commit(task, picked, caution()),
      ),
    };
  }

  #title() {
    const { turns, changes, standing, digest, task } = this.task;
    const agents = [...new Set(turns.map((turn) => turn.agent).filter(Boolean))];
    const buttons = Object.entries(this.#actions()).map(([name, { label, run, ...more }]) =>
      button(label, run, { ...more, focus: name, style: name === "commit" && "primary" }),
    );
    const about = facts(
      (agents.length ? `${some(agents)} in ` : "") + counted(turns.length, "turn"),
      totalCounts(changes),
      changes.length > 0 && ["digest ", h("code", digest.slice(0, 12))],
    );
    const title = h("h1", oneLine(turns[0]?.title ?? task));
    return h(
      "div.title",
      h("div", title, h("p.about", standingBadge(standing), about, portLinks(this.task))),
      h("div.buttons", this.task.running && stopButton(task, { tasks: [task] }), buttons),
    );
  }

  #banners() {
    const { task } = this;
    const count = (test) => [...task.changes, ...task.git].filter(test).length;
    const conflicts = count((each) => each.clashes);
    const marked = count((each) => each.marked);
    const [asked, denied] = ["ask", "deny"].map((verdict) =>
      count((each) => each.verdict === verdict),
    );
    const others = [...new Set(task.changes.flatMap((change) => change.other_tasks))].sort();
    const policy = [
      asked && `asks about ${counted(asked, "change")}`,
      denied && `denies ${counted(denied, "change")}`,
    ];
    const banner = (colour, text, action) => h(`p.banner.${colour}`, h("span", text), action);
    const toConflicts = () => (location.hash = `${taskAddress(task.task)}/conflicts`);
    const resolve = this.tab !== "conflicts" && button("Resolve", toConflicts, { style: "link" });
    const shown = [
      availability.isWorking(task) &&
        banner(
          "blue",
          "A turn is under way, and the page follows it. If it was interrupted, you can act anyway.",
        ),
      task.standing in ENDINGS &&
        banner(
          task.standing === "stopped" ? "amber" : "red",
          `The last run ${ENDINGS[task.standing](task)}, so its work may be half done.`,
        ),
      ...task.failed_checks.map((check) =>
        banner("red", [
          ["The check ", h("code", check), " failed on these changes. "],
          "A commit runs it again, and shows its output.",
        ]),
      ),
      conflicts > 0 &&
        banner("red", `${counted(conflicts, "change")} in conflict with your workspace.`, [
          resolve,
          button("Sync with markers", () => actions.sync(task), { style: "link" }),
        ]),
      marked > 0 &&
        banner(
          "red",
          `Conflict markers remain in ${counted(marked, "file")}.`,
          button("Ask the agent to resolve them", () => askToResolve(task, task.marked), {
            style: "link",
          }),
        ),
      ...task.warnings.map((warning) => banner("amber", quoting(warning))),
      asked + denied > 0 &&
        banner(denied ? "red" : "amber", `Policy ${policy.filter(Boolean).join(" and ")}.`),
      others.length > 0 &&
        banner("grey", [
          "Some of these files are also changed by ",
          others.map((name, at) => [at > 0 && ", ", taskLink(name)]),
          ".",
        ]),
    ];
    return shown.some(Boolean) && h("div.banners", shown);
  }

  #resume() {
    const { standing, resume } = this.task;
    if (!(standing in ENDINGS && resume)) return null;
    return h("div", h("p.dim", "To go on with it:"), command(resume));
  }

  #lastReply() {
    const turn = this.task.turns.findLast((each) => each.reply);
    if (!turn) return null;
    return h(
      "div.last-reply",
      h("p.dim", `Last reply, in turn ${turn.turn}`),
      reply(turn.reply, "last reply"),
    );
  }

  #nav() {
    const { changes, turns, detached_runs } = this.task;
    const conflicts = inConflict(this.task).length;
    const tab = (name, label, count) => {
      const href = `${taskAddress(this.name)}/${name}`;
      const attributes = { href, "aria-current": name === this.tab && "page", "data-focus": name };
      return h("a", attributes, label, count > 0 && h("span.count", number(count)));
    };
    const tabs = [
      tab("review", "Review", changes.length),
      (conflicts > 0 || this.tab === "conflicts") && tab("conflicts", "Conflicts", conflicts),
      (detached_runs.length > 0 || this.tab === "screen") && tab("screen", "Screen"),
      tab("timeline", "Timeline", turns.length),
      tab("checkpoints", "Checkpoints"),
    ];
    return h("nav.tabs", { "aria-label": "Views of this task" }, tabs);
  }
}
