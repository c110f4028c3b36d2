// Running an action: one at a time, and with its outcome told only when the next can start.

import { call } from "./api.js";
import { ask, showError, toast } from "./dialogs.js";
import { refresh } from "./live.js";

let acting = false;

/**
 * `work` resolves to a `headline` and perhaps `details`, or to nothing if the user declined.
 * A press meanwhile is refused, not queued: it was aimed at a page that is about to change.
 */
export async function act(work) {
  if (acting) return toast("Still working. Try again when this is done.", { lasting: true });
  acting = true;
  let outcome, failure;
  try {
    outcome = await work();
  } catch (error) {
    failure = error;
  }
  if (outcome || failure) await refresh();
  acting = false;
  toast(outcome?.headline);
  if (failure) showError(failure);
  else if (outcome?.details?.length) ask(outcome.headline, outcome.details);
}

export function send(name, fields) {
  toast("Working…", { lasting: true });
  return call(name, fields);
}

/** What an action would do. */
export async function tryOut(name, fields) {
  const trial = await send(name, { ...fields, dry_run: true });
  toast();
  return trial;
}
