// What the user can do, what each asks first, and why one may not be possible now.

import { call } from "./api.js";
import { ask, list, sentence, showError, toast } from "./dialogs.js";
import { h, prose } from "./dom.js";
import { refresh } from "./live.js";
import { capital, counted, some } from "./wording.js";

const PAST = { undo: "Undid", redo: "Redid", back: "Went back to" };
let acting = false;

/** One at a time, so that a double click does nothing twice. */
async function act(work) {
  if (acting) return;
  acting = true;
  let [message, failure] = [];
  try {
    message = await work();
  } catch (error) {
    failure = error;
  }
  await refresh();
  acting = false;
  toast(message);
  if (failure) showError(failure);
}

function send(name, fields) {
  toast("Working…", { lasting: true });
  return call(name, fields);
}

// An agent does not report an interruption, so the page cannot tell one from work.
export const IF_INTERRUPTED =
  "If it was interrupted, send the next prompt, or use --force on the command line.";

export const busy = (task) =>
  task.activity === "working" &&
  `The agent is in the middle of a turn. Wait for it to end. ${IF_INTERRUPTED}`;

export function whyNoCommit(task, chosen) {
  const all = chosen ?? [...task.changes, ...task.git.filter((line) => !line.stays)];
  const conflicts = all.filter((each) => each.conflicts?.length && !each.partly);
  if (busy(task)) return busy(task);
  if (!all.length) return "There is nothing to commit.";
  if (conflicts.length) {
    const clash = conflicts.some((each) => each.clashes);
    const what = clash ? "In conflict:" : "Conflict markers remain in";
    const paths = conflicts.map((each) => each.path);
    return `${what} ${some(paths, 3)}.`;
  }
  return all.every((each) => each.verdict === "deny") && "Policy denies these changes.";
}

export const whyNoRollback = (task) =>
  busy(task) ||
  (!task.changes.length &&
    !task.git.length &&
    !task.ignored.length &&
    "There is nothing to roll back.");

export const asking = (task, chosen) =>
  (chosen ?? [...task.changes, ...task.git]).filter((each) => each.verdict === "ask");

const withReasons = (each) => [
  each.path ?? `git ${each.kind} ${each.name}`,
  h("span.dim", ` ${[...each.reasons, each.note].filter(Boolean).join("; ")}`),
];

/** A change may need another, and a file can be named like another's symbol. */
function unticked(paths, picked) {
  const ticked = new Set(picked.changes.map((change) => change.path));
  const extra = paths.filter((path) => !ticked.has(path));
  return (
    extra.length > 0 && [h("p", "You did not tick these, but they would go along:"), list(extra)]
  );
}

/** `task` is as it was shown, and its digest goes along. Without `picked`, all of it is meant. */
export const commit = (task, picked) =>
  act(async () => {
    const asked = asking(task, picked?.changes);
    const body = [h("p", "Policy wants your approval for:"), list(asked.map(withReasons))];
    const approve = asked.length > 0;
    if (approve && !(await ask("Approve and commit?", body, { yes: "Approve and commit" }))) return;
    const fields = { task: task.task, reviewed: task.digest, only: picked?.selectors, approve };
    if (picked) {
      const { applied } = await send("commit", { ...fields, dry_run: true });
      const extra = unticked(
        applied.map((change) => change.path),
        picked,
      );
      if (extra && !(await ask("Commit these too?", extra, { yes: "Commit" }))) return;
    }
    return reportCommit(await send("commit", fields));
  });

function reportCommit({ applied, held, git, checkpoint, checks, merged, notes }) {
  const brought = git.some((line) => ["applied", "diverted"].includes(line.result));
  const what = [applied.length && counted(applied.length, "change"), brought && "the git work"];
  const done = what.some(Boolean)
    ? `Committed ${what.filter(Boolean).join(" and ")}`
    : "Nothing was committed";
  const headline = done + (checkpoint ? ` · checkpoint ${checkpoint}` : "");
  const stays = [...held, ...git.filter((line) => ["held", "left"].includes(line.result))];
  const details = [
    ...checks
      .filter((check) => !check.passed)
      .map((check) => [
        sentence(`the check \`${check.command}\` ${check.timed_out ? "timed out" : "failed"}`),
        h("pre", prose(check.output)),
      ]),
    stays.length && [h("p", "These stay in the copy:"), list(stays.map(withReasons))],
    ...git
      .filter((line) => line.result === "diverted")
      .map((line) => sentence(`git ${line.name}: ${line.note}`)),
    merged.length && sentence(`merged with your edits: ${some(merged)}`),
    ...notes.map(sentence),
  ].filter(Boolean);
  if (details.length) ask(headline, details);
  return headline;
}

export const rollback = (task, picked) =>
  act(async () => {
    const [verb, past] = picked ? ["Discard", "Discarded"] : ["Roll back", "Rolled back"];
    const stays = picked
      ? "The task's other changes stay, and so does your workspace."
      : task.running
        ? "Your workspace stays as it is. So do the copy's ignored files and .git, since its sandbox runs."
        : "Your workspace and the task's home stay. The copy's ignored files and git work go for good.";
    const fields = { task: task.task, reviewed: task.digest, only: picked?.selectors };
    const trial = picked && (await call("rollback", { ...fields, dry_run: true }));
    const paths = picked?.selectors ?? task.changes.map((change) => change.path);
    const body = [
      list(paths),
      picked && unticked(trial.paths, picked),
      h("p", stays, " The timeline can bring these changes back."),
    ];
    const title = `${verb} ${picked?.summary ?? counted(paths.length, "change")}?`;
    if (!(await ask(title, body, { yes: verb, style: "danger" }))) return;
    return `${past} ${counted((await send("rollback", fields)).paths.length, "change")}`;
  });

/** Undo, redo or go back. `target` names a task's turn or step, or a checkpoint. */
export const shift = (action, target) =>
  act(async () => {
    const name = target.checkpoint ? `${action}-checkpoint` : action;
    const trial = await call(name, { ...target, dry_run: true });
    const verb = action === "back" ? "Go back" : capital(action);
    const where = target.checkpoint
      ? "This changes your workspace, and the task's copy if it can. Your later edits stay."
      : "This changes the task's copy. Your workspace stays as it is.";
    const body = [list(trial.paths), h("p", where), trial.notes.map(sentence)];
    const subject = (target.only ? "this file of " : "") + trial.subject;
    if (!(await ask(`${verb}${action === "back" ? " to" : ""} ${subject}?`, body, { yes: verb })))
      return;
    const { paths, notes } = await send(name, target);
    const headline = `${PAST[action]} ${subject} (${counted(paths.length, "change")})`;
    const news = notes.filter((note) => !trial.notes.includes(note));
    if (news.length) ask(headline, news.map(sentence));
    return headline;
  });

/** The newest thing that still stands: a turn that is not committed, or a checkpoint. */
export function lastDone(task) {
  const pending = new Set(task.changes.map((change) => change.path));
  const stands = (file) => !file.undone && pending.has(file.path);
  const step = task.steps.findLast((each) => each.turn && each.files.some(stands));
  const saved = task.checkpoints.findLast((each) =>
    ["standing", "partly undone"].includes(each.state),
  );
  if (step && step.time > (saved?.time ?? 0)) {
    return {
      name: `turn ${step.turn}`,
      target: { task: task.task, turn: step.turn },
      why: busy(task),
    };
  }
  if (!saved) return { name: "", why: "There is nothing to undo." };
  return { name: `checkpoint ${saved.checkpoint}`, target: { checkpoint: saved.checkpoint } };
}

export const sync = (task) =>
  act(async () => {
    const fields = { task: task.task, markers: true };
    const { paths } = await call("sync", { ...fields, dry_run: true });
    const how =
      "Where both sides changed the same lines, the copy gets conflict markers for the agent to resolve.";
    const body = [list(paths), h("p", how, " Your workspace stays as it is.")];
    if (!(await ask("Bring your edits into the copy?", body, { yes: "Sync" }))) return;
    return `Synced ${counted((await send("sync", fields)).paths.length, "change")} from the workspace`;
  });

export async function fork(task, step) {
  const name = h("input", { required: true, value: `${task.task}-${step}`, spellcheck: "false" });
  const body = [
    h("p", "A new task starts with the files as this step left them."),
    h("label", "Name", name),
  ];
  const submit = () => call("fork", { task: task.task, name: name.value, step });
  if (await ask(`Fork from step ${step}`, body, { yes: "Fork", submit })) {
    location.hash = `#/tasks/${encodeURIComponent(name.value)}`;
  }
}
