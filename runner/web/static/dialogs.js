// Questions and messages.

import { fill, h } from "./dom.js";
import { capital, number } from "./wording.js";

const LISTED = 200;
let timer;

export function toast(text, { lasting = false } = {}) {
  const place = fill(document.getElementById("toast"), text && h("p", text));
  clearTimeout(timer);
  if (!lasting) timer = setTimeout(() => fill(place), 6000);
}

/**
 * Resolves to whether the user agreed. `submit` runs first; if it fails, the dialog shows why
 * and stays, with what was typed.
 */
export function ask(title, body, { yes, style = "primary", submit } = {}) {
  const problem = h("p.problem", { role: "alert" });
  const cancel = h(
    "button",
    { type: "button", onclick: () => dialog.close() },
    yes ? "Cancel" : "Close",
  );
  const agree = yes && h("button", { class: style }, yes);
  const onsubmit = async (event) => {
    event.preventDefault();
    agree.disabled = true;
    try {
      await submit?.();
      dialog.close("yes");
    } catch (error) {
      fill(problem, capital(error.message), error.hint && `: ${error.hint}`);
      agree.disabled = false;
    }
  };
  const form = h("form", { onsubmit }, h("h2", title), body, problem, h("footer", cancel, agree));
  const dialog = h("dialog", { "aria-label": title }, form);
  document.body.append(dialog);
  dialog.showModal();
  (dialog.querySelector("textarea, input") || agree || cancel).focus();
  return new Promise((resolve) => {
    dialog.onclose = () => {
      dialog.remove();
      resolve(dialog.returnValue === "yes");
    };
  });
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
