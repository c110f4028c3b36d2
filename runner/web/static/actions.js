// What the user can do, what each action asks first, and what it reports.

import { call } from "./api.js";
import { asking } from "./availability.js";
import { ask, list, sentence, showError, toast } from "./dialogs.js";
import { h, prose } from "./dom.js";
import { refresh } from "./live.js";
import { taskAddress } from "./parts.js";
import { capital, counted, some } from "./wording.js";

const PAST = { undo: "Undid", redo: "Redid", back: "Went back to" };

let running = false;

/**
 * Run one action at a time, and report its outcome only once the next one can start.
 * `work` resolves to a `headline` and perhaps `details`, or to nothing if the user declined.
 * A press meanwhile is refused, not queued: it was aimed at a page that is about to change.
 */
async function act(work) {
  if (running) return toast("Still working. Try again when this is done.", { sticky: true });
  running = true;
  let outcome, failure;
  try {
    outcome = await work();
  } catch (error) {
    failure = error;
  }
  if (outcome || failure) await refresh();
  running = false;
  toast(outcome?.headline);
  if (failure) showError(failure);
  else if (outcome?.details?.length) ask(outcome.headline, outcome.details);
}

function send(name, fields) {
  toast("Working…", { sticky: true });
  return call(name, fields);
}

/** What an action would do. */
async function dryRun(name, fields) {
  const trial = await send(name, { ...fields, dry_run: true });
  toast();
  return trial;
}

const withReasons = (each) => [
  each.path ?? `git ${each.kind} ${each.name}`,
  h("span.dim", ` ${[...each.reasons, each.note].filter(Boolean).join("; ")}`),
];

/**
 * Warn of paths that were not ticked but would be taken too. One change may need another, and a
 * file's name can look like the selector of another file's symbol.
 */
function unticked(paths, picked) {
  const ticked = new Set(picked.changes.map((change) => change.path));
  const extra = paths.filter((path) => !ticked.has(path));
  return (
    extra.length > 0 && [h("p", "You did not tick these, but they would go along:"), list(extra)]
  );
}

/** Commit what is `picked`, or everything. The digest of `task` ties it to what was shown. */
export const commit = (task, picked) =>
  act(async () => {
    if (task.begun_on) {
      const body = h(
        "p",
        ["This task was begun on ", h("code", task.begun_on)],
        [", but your workspace is now on ", h("code", task.now_on), "."],
      );
      if (!(await ask(`Commit on ${task.now_on}?`, body, { yes: "Commit there" }))) return;
    }
    const asked = asking(task, picked?.changes);
    const body = [h("p", "Policy wants your approval for:"), list(asked.map(withReasons))];
    const approve = asked.length > 0;
    if (approve && !(await ask("Approve and commit?", body, { yes: "Approve and commit" }))) return;
    const fields = { task: task.task, reviewed: task.digest, only: picked?.selectors, approve };
    if (picked) {
      const { applied } = await dryRun("commit", fields);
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
  return { headline, details };
}

export const rollback = (task, picked) =>
  act(async () => {
    const [verb, past] = picked ? ["Discard", "Discarded"] : ["Roll back", "Rolled back"];
    const stays = picked
      ? "The task's other changes stay, and so does your workspace."
      : task.running
        ? "Your workspace stays as it is. So do the copy's ignored files and .git, since its sandbox runs."
        : "Your workspace and the task's home stay. The copy's ignored files and git work go too: a redo brings them back only until the task has new work, or gc runs.";
    const fields = { task: task.task, reviewed: task.digest, only: picked?.selectors };
    const trial = picked && (await dryRun("rollback", fields));
    const paths = picked?.selectors ?? task.changes.map((change) => change.path);
    const body = [
      list(paths),
      picked && unticked(trial.paths, picked),
      h("p", stays, " The timeline can bring these changes back."),
    ];
    const title = `${verb} ${picked?.summary ?? counted(paths.length, "change")}?`;
    if (!(await ask(title, body, { yes: verb, style: "danger" }))) return;
    const done = await send("rollback", fields);
    return { headline: `${past} ${counted(done.paths.length, "change")}` };
  });

/** Undo, redo or go back. `target` names a task's turn or step, or a checkpoint. */
export const undoRedoOrBack = (action, target) =>
  act(async () => {
    const name = target.checkpoint ? `${action}-checkpoint` : action;
    const trial = await dryRun(name, target);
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
    return { headline, details: news.map(sentence) };
  });

export const sync = (task) =>
  act(async () => {
    const fields = { task: task.task, markers: true };
    const { paths } = await dryRun("sync", fields);
    const how =
      "Where both sides changed the same lines, the copy gets conflict markers for the agent to resolve.";
    const body = [list(paths), h("p", how, " Your workspace stays as it is.")];
    if (!(await ask("Bring your edits into the copy?", body, { yes: "Sync" }))) return;
    const done = await send("sync", fields);
    return { headline: `Synced ${counted(done.paths.length, "change")} from the workspace` };
  });

/** Answer a task's question about a host, as it was shown. */
export const answer = (task, asked, { deny = false, always = false }) =>
  act(async () => {
    await send("allow", { task, host: asked.target, private: asked.private, deny, always });
    const whom = always ? "every task" : task;
    return { headline: `${deny ? "Denied" : "Allowed"} ${asked.target} for ${whom}` };
  });

export async function fork(task, step) {
  const name = h("input", { required: true, value: `${task.task}-${step}`, spellcheck: "false" });
  const body = [
    h("p", "A new task starts with the files as this step left them."),
    h("label", "Name", name),
  ];
  const submit = () => call("fork", { task: task.task, name: name.value, step });
  if (await ask(`Fork from step ${step}`, body, { yes: "Fork", submit })) {
    location.hash = taskAddress(name.value);
  }
}
