// What the page knows of an action before it asks for a preview. The preview decides the rest.

const STEPS = { rollback: "the rollback", back: "going back", sync: "the sync" };

export const isWorking = (task) => task.activity === "working";

export const whyNoCommit = (task) =>
  !task.changes.length && !task.git.length && "There is nothing to commit.";

export const whyNoRollback = (task) =>
  !task.changes.length &&
  !task.git.length &&
  !task.ignored.length &&
  "There is nothing to roll back.";

export const asking = (task, chosen) =>
  (chosen ?? [...task.changes, ...task.git]).filter((each) => each.verdict === "ask");

/** The newest thing that can be undone: a turn that is not committed, a step, or a checkpoint. */
export function lastDone(task) {
  const pending = new Set(task.changes.map((change) => change.path));
  const stands = (step) => {
    const files = step.files.filter((file) => !file.undone && !file.rolled_back);
    // A rollback or a sync of git work alone has no file that would tell if it still stands.
    if (step.kind in STEPS) return step.files.length ? files.length : step === task.steps.at(-1);
    return !["undo", "redo"].includes(step.kind) && files.some((file) => pending.has(file.path));
  };
  const step = task.steps.findLast(stands);
  const saved = task.checkpoints.findLast((each) =>
    ["standing", "partly undone"].includes(each.state),
  );
  if (step && step.time > (saved?.time ?? 0)) {
    const [kind, number] = step.turn ? ["turn", step.turn] : ["step", step.step];
    return {
      name: STEPS[step.kind] ?? `${kind} ${number}`,
      target: { task: task.task, [kind]: number },
    };
  }
  if (!saved) return { name: "", why: "There is nothing to undo." };
  return { name: `checkpoint ${saved.checkpoint}`, target: { checkpoint: saved.checkpoint } };
}
