// The way of every action: the server's dry run is shown, and the action is bound to it.

import { call } from "./api.js";
import { ask, Dialog, message, showError, titleOf, toast } from "./dialogs.js";
import { h } from "./dom.js";
import { refresh } from "./live.js";
import { button, command } from "./parts.js";

const CHANGED = "Nothing was done, since the result would have differed. This is how it is now.";
const OPEN_TURN =
  "The agent is in the middle of a turn, so its work may be half done. Go on only if it was interrupted.";
const TRY_AGAIN = { label: "Try again", action: "again", fields: {} };

// These change no file, so they neither wait for other actions nor keep those waiting.
const APART = ["allow", "allow-always", "check", "stop"];

const running = new Set();
let pagesLeft = 0;
let carryOut;
addEventListener("hashchange", () => (pagesLeft += 1));

/** `handler` gets a refusal's remedy when its button is pressed, and the refused request. */
export const onRemedy = (handler) => (carryOut = handler);

/**
 * Run one action at a time, and report its outcome only once the next one can start.
 * `work` resolves to nothing if the user declined; else to a `headline`, and perhaps `details` or
 * the `next` action. A press meanwhile is refused, not queued: it was aimed at a page that is
 * about to change.
 */
export async function act(name, work) {
  const kind = APART.includes(name) ? name : "files";
  if (running.has(kind)) {
    return toast("Still working. Try again when this is done.", { sticky: true });
  }
  running.add(kind);
  const begun = pagesLeft;
  let outcome, failure;
  try {
    outcome = await work();
  } catch (error) {
    failure = error;
  }
  if (outcome || failure) await refresh();
  running.delete(kind);
  toast(outcome?.headline);
  if (failure) showError(failure);
  else if (outcome?.next && begun === pagesLeft)
    await Promise.resolve(outcome.next()).catch(showError);
  else if (outcome?.details?.length) ask(outcome.headline, outcome.details);
}

/** A field that is null is left out. */
export function send(name, fields, saying = "Working…") {
  toast(saying, { sticky: true });
  return call(name, given(fields));
}

const given = (fields) =>
  Object.fromEntries(Object.entries(fields).filter(([, value]) => value != null));

/**
 * Show what the route `name` would do with `fields`, and do exactly that if the user agrees.
 *
 * - `describe(trial, fields)` gives the dialog's `title`, `body`, and perhaps `yes`, `style`,
 *   `careful`, a `lead` above the controls, and what to say while `working`.
 * - `report(result, trial, fields)` gives the outcome, as for `act`.
 * - `controls(change)` gives an `element` and its `update(fields, trial)`. They call `change` with
 *   the fields that they alter, which makes a new preview.
 */
export const previewed = (name, fields, describe, report, controls) =>
  act(name, async () => {
    const begun = pagesLeft;
    const preview = new Preview(name, fields, describe, controls);
    for (let refusal; await preview.confirm(refusal);) {
      const { trial, fields, working } = preview;
      const bound = { ...fields, previewed: trial.preview };
      try {
        const result = await send(
          name,
          trial.open_turn ? { ...bound, force: true } : bound,
          working,
        );
        return report(result, trial, fields);
      } catch (error) {
        if (begun !== pagesLeft) throw error;
        refusal = error;
      }
    }
    return preview.remedy && { next: () => carryOut(preview.remedy, preview.fields) };
  });

class Preview {
  #name;
  #describe;
  #controls;
  #dialog;
  #asking = null;

  constructor(name, fields, describe, controls) {
    this.#name = name;
    this.#describe = describe;
    this.fields = fields;
    this.#controls = controls?.((changed) => this.#change(changed));
  }

  /** Resolves to whether the user agreed to `trial`. `refusal` is that of an earlier attempt. */
  async confirm(refusal) {
    this.#dialog = new Dialog(() => this.#isAsShown(), this.#controls?.element);
    if (refusal && refusal.kind !== "stale") this.#refuse(refusal);
    else {
      toast("Working…", { sticky: true });
      await (this.#asking = this.#ask(refusal && CHANGED));
    }
    toast();
    return this.#dialog.answer;
  }

  #change(changed) {
    this.fields = { ...this.fields, ...changed };
    this.#asking ??= this.#ask();
  }

  /** An answer that came while a newer preview was on its way counts only if that reads the same. */
  async #isAsShown() {
    const shown = this.#dialog.text;
    await this.#asking;
    return Boolean(this.trial) && this.#dialog.text === shown;
  }

  /** One dry run at a time, until one is for the fields as they are. */
  async #ask(notice) {
    let fields, trial, refusal;
    while (fields !== this.fields) {
      fields = this.fields;
      refusal = null;
      const answer = call(this.#name, given({ ...fields, dry_run: true }));
      trial = await answer.catch((error) => void (refusal = error));
    }
    this.#asking = null;
    if (refusal) return this.#refuse(refusal);
    this.trial = trial;
    this.#controls?.update(fields, trial);
    const { title, lead, body, yes, style, careful, working } = this.#describe(trial, fields);
    const warnings = [notice, yes && trial.open_turn && OPEN_TURN].filter(Boolean);
    this.working = working;
    this.#dialog.show(title, body, {
      lead: [warnings.map((text) => h("p.banner.amber", text)), lead],
      yes: yes && trial.open_turn ? `${yes} anyway` : yes,
      style,
      careful: careful || warnings.length > 0,
    });
  }

  #refuse(error) {
    this.trial = null;
    this.#controls?.update(this.fields, null);
    const offer = (remedy) =>
      button(remedy.label, () => {
        if (remedy.action === "again") return this.#change(remedy.fields);
        this.remedy = remedy;
        this.#dialog.close(false);
      });
    // What only a terminal can do is offered for copying.
    const advise = (text) => [message(text), text.match(/(?<=`)task [^`]+(?=`)/g)?.map(command)];
    const remedies = error.remedies?.length ? error.remedies : [TRY_AGAIN];
    this.#dialog.show(titleOf(error), [
      message(error.message),
      error.advice?.map(advise),
      h("div.remedies", remedies.map(offer)),
    ]);
  }
}
