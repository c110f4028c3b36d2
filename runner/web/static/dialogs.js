// Questions and messages.

import { fill, h } from "./dom.js";
import { capital, number } from "./wording.js";

const LISTED = 200;
let timer;

export function toast(text, { sticky = false } = {}) {
  const message = text && h("p", text);
  fill(document.getElementById("toast"), message);
  clearTimeout(timer);
  if (message && !sticky) timer = setTimeout(() => (message.hidden = true), 6000);
}

/**
 * Resolves to whether the user agreed. `submit` runs first; if it fails, the dialog shows why
 * and stays, with what was typed.
 */
export function ask(title, body, { yes, style = "primary", submit } = {}) {
  const { promise, resolve } = Promise.withResolvers();
  // The `close` event comes a frame late, and a key pressed before it must find the dialog gone.
  const finish = (agreed) => {
    dialog.close();
    dialog.remove();
    resolve(agreed);
  };
  const problem = h("p.problem", { role: "alert" });
  const onclick = () => finish(false);
  const cancel = h("button", { type: "button", onclick }, yes ? "Cancel" : "Close");
  const agree = yes && h("button", { class: style }, yes);
  const onsubmit = async (event) => {
    event.preventDefault();
    if (agree.disabled) return;
    agree.disabled = cancel.disabled = true;
    try {
      await submit?.();
      finish(true);
    } catch (error) {
      fill(problem, capital(error.message), error.hint && `: ${error.hint}`);
      agree.disabled = cancel.disabled = false;
    }
  };
  // What was sent cannot be cancelled. Escape can close the dialog regardless, so it reopens.
  const oncancel = (event) => (cancel.disabled ? event.preventDefault() : finish(false));
  const onclose = () => (cancel.disabled && dialog.isConnected ? dialog.showModal() : onclick());
  const form = h("form", { onsubmit }, h("h2", title), body, problem, h("footer", cancel, agree));
  const dialog = h("dialog", { "aria-label": title, oncancel, onclose }, form);
  document.body.append(dialog);
  dialog.showModal();
  (dialog.querySelector("textarea, input") || agree || cancel).focus();
  return promise;
}

export function list(items) {
  const more = items.length > LISTED && h("li.dim", `and ${number(items.length - LISTED)} more`);
  return (
    items.length > 0 &&
    h(
      "ul.listing",
      items.slice(0, LISTED).map((item) => h("li", item)),
      more,
    )
  );
}

/** Messages quote commands in backticks. */
export const quoting = (text) =>
  text.split("`").map((part, at) => (at % 2 ? h("code", part) : part));

export const sentence = (text) => h("p", quoting(`${capital(text)}.`));

export function showError(error) {
  const title = { conflict: "In conflict", stale: "The changes have moved on" }[error.kind];
  ask(title ?? "That did not work", [sentence(error.message), error.hint && sentence(error.hint)]);
}
