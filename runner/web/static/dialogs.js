// Questions and messages.

import { arrange, fill, h } from "./dom.js";
import { number } from "./wording.js";

const LISTED = 200;
// What the page calls the options that messages name.
const OPTIONS = {
  "--approve": "your approval",
  "--only": "a selection",
  "--branch": "a commit to a branch",
  "-m TEXT": "a message",
  "--no-git": "this commit",
};
let timer, inFront;

export function toast(text, { sticky = false } = {}) {
  const line = text && h("p", text);
  fill(document.getElementById("toast"), line);
  clearTimeout(timer);
  if (line && !sticky) timer = setTimeout(() => (line.hidden = true), 6000);
}

/**
 * A question. It appears with its first `show`, and ends when the address changes, since it is
 * about the page that was left. `submit` resolves to whether it is over; if it fails, the dialog
 * shows why and stays, with what was typed.
 */
export class Dialog {
  #over = Promise.withResolvers();
  #title = h("h2");
  #lead = h("div.body");
  #body = h("div.body");
  #problem = h("p.problem", { role: "alert" });
  #cancel = h("button", { type: "button", onclick: () => this.close(false) });
  #agree = h("button");
  #form = h("form", { onsubmit: (event) => this.#submitted(event) });
  #footer = h("footer");
  #element = h("dialog", this.#form);
  #leave = () => this.close(false);
  #submit;
  #controls;

  /** Resolves to whether the user agreed. */
  answer = this.#over.promise;
  isOver = false;

  /** `controls` stay above the body when it is drawn anew, and so keep their focus. */
  constructor(submit, controls) {
    this.#submit = submit;
    this.#controls = controls;
    addEventListener("hashchange", this.#leave);
    // What was sent cannot be cancelled. Escape can close the dialog regardless, so it reopens.
    this.#element.oncancel = (event) =>
      this.#cancel.disabled ? event.preventDefault() : this.#leave();
    this.#element.onclose = () =>
      this.#cancel.disabled && !this.isOver ? this.#element.showModal() : this.#leave();
    // The press that opened it does not answer it, whether it is held or comes twice.
    this.#element.onkeydown = (event) => {
      const shortcut = event.shiftKey && (event.ctrlKey || event.metaKey);
      const held = event.repeat && !event.target.matches("textarea");
      if (event.key === "Enter" && (shortcut || held)) event.preventDefault();
    };
    this.#agree.onclick = (event) => void (event.detail > 1 && event.preventDefault());
  }

  /** Without `yes` it can only be closed. With `careful`, Enter cancels. `lead` comes first. */
  show(title, body, { yes, style = "primary", careful, lead } = {}) {
    if (this.isOver) return;
    this.#element.ariaLabel = fill(this.#title, title).textContent;
    fill(this.#lead, lead);
    fill(this.#body, body);
    fill(this.#problem);
    fill(this.#cancel, yes ? "Cancel" : "Close");
    fill(this.#agree, yes).className = style;
    arrange(this.#footer, yes ? [this.#cancel, this.#agree] : [this.#cancel]);
    const parts = [
      this.#title,
      this.#lead,
      this.#controls,
      this.#body,
      this.#problem,
      this.#footer,
    ];
    arrange(this.#form, parts.filter(Boolean));
    this.#appear(careful, yes);
  }

  /** It waits for a dialog that is open, so that it cannot take a press that was aimed at that. */
  async #appear(careful, yes) {
    while (inFront && inFront !== this && !inFront.isOver) await inFront.answer;
    if (this.isOver) return;
    inFront = this;
    const isNew = !this.#element.open;
    if (isNew) document.body.appendChild(this.#element).showModal();
    if (!isNew && this.#element.contains(document.activeElement)) return;
    const field = [...this.#form.querySelectorAll("textarea, input:not([type])")].find((each) =>
      each.checkVisibility(),
    );
    (careful ? this.#cancel : (field ?? (yes ? this.#agree : this.#cancel))).focus();
  }

  get text() {
    const parts = [this.#title, this.#lead, this.#body, this.#agree];
    return parts.map((part) => part.textContent).join("\n");
  }

  // The `close` event comes a frame late, and a key pressed before it must find the dialog gone.
  close(agreed) {
    this.isOver = true;
    removeEventListener("hashchange", this.#leave);
    this.#element.close();
    this.#element.remove();
    this.#over.resolve(agreed);
  }

  async #submitted(event) {
    event.preventDefault();
    if (this.#agree.disabled || !this.#agree.isConnected) return;
    this.#agree.disabled = this.#cancel.disabled = true;
    try {
      if (await this.#submit()) this.close(true);
    } catch (error) {
      fill(this.#problem, error.message, error.hint && `: ${error.hint}`);
    }
    this.#agree.disabled = this.#cancel.disabled = false;
  }
}

/** Resolves to whether the user agreed. `submit` runs first, as for a `Dialog`. */
export function ask(title, body, { submit, ...options } = {}) {
  const dialog = new Dialog(async () => {
    await submit?.();
    return true;
  });
  dialog.show(title, body, options);
  return dialog.answer;
}

/** A long list shows its start, and the rest on demand. `draw` makes a row of an item. */
export function list(items, draw = (item) => item) {
  const rows = (from, to) => items.slice(from, to).map((item) => h("li", draw(item)));
  const onclick = () => {
    element.focus();
    more.replaceWith(fill(new DocumentFragment(), rows(LISTED)));
  };
  const rest = `and ${number(items.length - LISTED)} more`;
  const more =
    items.length > LISTED && h("li", h("button.link", { type: "button", onclick }, rest));
  const element = h("ul.listing", { tabindex: 0 }, rows(0, LISTED), more);
  return items.length > 0 && element;
}

/** Messages quote commands in backticks. */
export const quoting = (text) =>
  text
    .split("`")
    .map((part, at) =>
      at % 2 ? (Object.hasOwn(OPTIONS, part) ? OPTIONS[part] : h("code", part)) : part,
    );

export const message = (text) => h("p", quoting(text));

export const titleOf = (error) =>
  ({ conflict: "In conflict", stale: "The changes have moved on", busy: "Still at work" })[
    error.kind
  ] ?? "That did not work";

export function showError(error) {
  ask(titleOf(error), [error.message, ...(error.advice ?? [])].map(message));
}
