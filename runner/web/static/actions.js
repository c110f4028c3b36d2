// What the user can do, how each action's preview reads, and what it reports.

import { call } from "./api.js";
import { list } from "./dialogs.js";
import { h } from "./dom.js";
import { gitRow, needsAndBreaks, notes, section } from "./listings.js";
import { askToResolve } from "./notes.js";
import { taskAddress } from "./parts.js";
import { onRemedy, previewed } from "./preview.js";
import { capital, counted, some } from "./wording.js";

export { commit } from "./commit.js";

const PAST = { undo: "Undid", redo: "Redid", back: "Went back to" };
export const IN_THE_COPY = "This changes the task's copy. Your workspace stays as it is.";

/** Such as "2 changes and 1 commit". */
function amount({ paths, commits, git }) {
  const dropped = git.reduce((count, line) => count + line.commits.length, 0);
  const parts = [
    paths.length > 0 && counted(paths.length, "change"),
    commits + dropped > 0 && counted(commits + dropped, "commit"),
  ];
  return parts.filter(Boolean).join(" and ");
}

/** What the preview could not yet say. Its notes tell of the same things as "would". */
function news(result, trial) {
  const said = trial.notes.map((note) => note.replace("would go", "went"));
  return notes(result.notes.filter((note) => !said.includes(note)));
}

/** Discard what is `picked`, or everything. `caution` is as for a commit. */
export function rollback(task, picked, caution) {
  const [verb, past] = picked ? ["Discard", "Discarded"] : ["Roll back", "Rolled back"];
  const what = (outcome) => amount(outcome) || `the ${outcome.lost.join(" and ") || "copy"}`;
  const stays = picked
    ? "The task's other changes stay, and so does your workspace."
    : task.running
      ? "Your workspace stays as it is. So do the copy's ignored files and .git, since its sandbox runs."
      : "Your workspace and the task's home stay.";
  const describe = (trial) => {
    // One change may need another.
    const ticked = new Set(picked?.changes.flatMap((change) => [change.path, change.origin]));
    const extra = picked ? trial.paths.filter((path) => !ticked.has(path)) : [];
    const body = [
      caution && h("p.banner.amber", caution),
      list(picked ? picked.names : trial.paths),
      section("Not ticked, but would go along", extra),
      section("Git work that is dropped", trial.git, (line) => gitRow({ ...line, reasons: [] })),
      needsAndBreaks(trial, "discarded"),
      h("p", stays, trial.paths.length > 0 && " The timeline can bring these changes back."),
      notes(trial.notes),
    ];
    const title = `${verb} ${picked?.summary ?? what(trial)}?`;
    return { title, body, yes: verb, style: "danger", careful: Boolean(caution) };
  };
  const fields = { task: task.task, reviewed: task.digest, only: picked?.selectors };
  return previewed("rollback", fields, describe, (done) => ({ headline: `${past} ${what(done)}` }));
}

/** Undo, redo or go back. `target` names a task's turn or step, or a checkpoint. */
export function undoRedoOrBack(action, target) {
  const verb = action === "back" ? "Go back" : capital(action);
  const part = !target.only ? "" : target.only.length > 1 ? "these files of " : "this file of ";
  const where = target.checkpoint
    ? "This changes your workspace, and the task's copy if it can. Your later edits stay."
    : IN_THE_COPY;
  const describe = (trial) => ({
    title: `${verb}${action === "back" ? " to" : ""} ${part}${trial.subject}?`,
    body: [
      list(trial.paths),
      trial.commits > 0 && h("p", `Your branch moves by ${counted(trial.commits, "commit")}.`),
      needsAndBreaks(trial, action === "redo" ? "still undone" : "taken out"),
      h("p", where),
      notes(trial.notes),
    ],
    yes: verb,
  });
  const report = (done, trial) => ({
    headline: `${PAST[action]} ${part}${done.subject} (${amount(done) || "no file changed"})`,
    details: news(done, trial),
  });
  return previewed(target.checkpoint ? `${action}-checkpoint` : action, target, describe, report);
}

export function sync(task) {
  const describe = (trial) => ({
    title: `Bring your ${amount(trial) || "edits"} into the copy?`,
    body: [
      list(trial.paths),
      section("Gets conflict markers, for the agent to resolve", trial.marked),
      section("Stays in conflict, since it cannot hold markers", trial.unmarkable),
      trial.replayed > 0 &&
        h("p", `The task's ${counted(trial.replayed, "commit")} would be replayed on yours.`),
      needsAndBreaks(trial),
      h("p", IN_THE_COPY),
      notes(trial.notes),
    ],
    yes: "Sync",
  });
  const report = (done) => ({ headline: `Synced ${amount(done) || "nothing"} from the workspace` });
  return previewed("sync", { task: task.task, markers: true }, describe, report);
}

/** Settle the conflicts of these paths for one side, which is "mine" or "task". */
export function resolve({ task, selectors, take }) {
  const [whose, outcome] =
    take === "mine"
      ? ["your", "the task's change is dropped"]
      : ["the task's", "a commit would then replace your change"];
  const describe = (trial) => ({
    title: `Keep ${whose} side of ${some(selectors, 3)}?`,
    body: [
      list(trial.paths),
      h("p", `Where the two conflict, ${outcome}. ${IN_THE_COPY}`),
      notes(trial.notes),
    ],
    yes: "Resolve",
  });
  const report = () => ({ headline: `Resolved ${some(selectors, 3)}` });
  return previewed("resolve", { task, selectors, take }, describe, report);
}

export function fork(task, step) {
  const fields = { task: task.task, name: `${task.task}-${step}`, step };
  const describe = () => ({
    title: `Fork from step ${step}`,
    body: h("p", "A new task starts with the files as this step left them."),
    yes: "Fork",
  });
  const controls = (change) => {
    const name = h("input", { required: true, value: fields.name, spellcheck: "false" });
    name.oninput = () => change({ name: name.value });
    return { element: h("label", "Name", name), update() {} };
  };
  const report = (name) => ({ next: () => (location.hash = taskAddress(name)) });
  return previewed("fork", fields, describe, report, controls);
}

// The buttons of refusals, which `remedies.py` names.
onRemedy(async ({ action, fields }, { task }) => {
  const shift = () => undoRedoOrBack(action, fields.checkpoint ? fields : { task, ...fields });
  const remedies = {
    undo: shift,
    redo: shift,
    sync: () => sync({ task }),
    resolve: () => resolve({ task, ...fields }),
    rollback: async () => rollback(await call("task", { task })),
    "ask-to-resolve": async () => askToResolve(await call("task", { task }), fields.paths),
    show: () => task && (location.hash = `${taskAddress(task)}/${fields.tab}`),
  };
  await remedies[action]();
});
