// Which actions a task allows now, and the reason when it does not.

import { some } from "./wording.js";

// An agent does not report an interruption, so an interrupted turn still looks like a running one.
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

export const whyNoSync = (task) =>
  busy(task) ||
  (task.unmarkable.length > 0 &&
    `Markers cannot be written into ${some(task.unmarkable, 3)}. Discard the task's side of that first.`);

export const whyNoRollback = (task) =>
  busy(task) ||
  (!task.changes.length &&
    !task.git.length &&
    !task.ignored.length &&
    "There is nothing to roll back.");

export const asking = (task, chosen) =>
  (chosen ?? [...task.changes, ...task.git]).filter((each) => each.verdict === "ask");

/** The newest thing that can be undone: a turn that is not committed, or a checkpoint. */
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
