// Small elements that several views share.

import { h, prose } from "./dom.js";
import { message, showError, toast } from "./dialogs.js";
import { number } from "./wording.js";

const SIGNS = { created: "+", modified: "~", deleted: "−", moved: "»", renamed: "»" };
const STANDINGS = {
  working: ["Working", "blue"],
  waiting: ["Waiting for a prompt", "blue"],
  asking: ["Asks about a host", "amber"],
  ready: ["Ready", "green"],
  held: ["Held by policy", "amber"],
  conflict: ["In conflict", "red"],
  damaged: ["Cannot be read", "red"],
  empty: ["No changes", "grey"],
  prompting: ["Waiting for your answer", "amber"],
  serving: ["Serving", "blue"],
  failed: ["Failed", "red"],
  "timed-out": ["Timed out", "red"],
  limited: ["Ended by a limit", "red"],
  interrupted: ["Interrupted", "red"],
  stopped: ["Stopped", "amber"],
  "check-failed": ["A check failed", "red"],
  unchecked: ["Checks not run yet", "blue"],
  diverts: ["Commits would be diverted", "amber"],
  stays: ["Git work stays in the copy", "amber"],
};

export const taskAddress = (name) => `#/tasks/${encodeURIComponent(name)}`;

export const taskLink = (name) => h("a", { href: taskAddress(name) }, name);

export const remark = (text) => h("p.remark", text);

export const badge = (text, colour = "grey") => h(`span.badge.${colour}`, text);

export const standingBadge = (standing) =>
  h(`span.badge.standing.${standing}.${STANDINGS[standing][1]}`, STANDINGS[standing][0]);

export const verdictBadge = (verdict) =>
  verdict !== "pass" && (verdict === "ask" ? badge("asks", "amber") : badge("denied", "red"));

export const sign = (change) =>
  h(`span.sign.${change}`, { role: "img", "aria-label": change, title: change }, SIGNS[change]);

export const lineCounts = ({ added, removed }) =>
  h(
    "span.counts",
    added > 0 && h("span.created", `+${number(added)}`),
    removed > 0 && h("span.deleted", `−${number(removed)}`),
  );

/** The added and removed lines of all these files, or nothing if no line changed. */
export function totalCounts(files) {
  const sum = (side) => files.reduce((count, file) => count + file[side], 0);
  const [added, removed] = [sum("added"), sum("removed")];
  return added + removed > 0 && lineCounts({ added, removed });
}

export const facts = (...parts) =>
  h(
    "span.facts",
    parts.filter(Boolean).map((part) => h("span", part)),
  );

export function fileName({ path, origin, kind, old_kind }) {
  const cut = path.lastIndexOf("/") + 1;
  const slash = (kind ?? old_kind) === "folder" ? "/" : "";
  const before = (origin ? `${origin}${slash} → ` : "") + path.slice(0, cut);
  return h("span.path", h("span.dim", before), path.slice(cut) + slash);
}

/**
 * With `why`, it is disabled, yet can be focused and pressed to hear the reason. With `once`, the
 * second half of a double click does nothing, since it may be meant for an earlier button.
 */
export function button(label, run, { why, once, style, hint, name, focus = name ?? label } = {}) {
  const attributes = {
    type: "button",
    class: style,
    title: why || hint,
    "aria-label": name,
    "aria-disabled": why ? "true" : null,
    "data-focus": focus,
    onclick: ({ detail }) => {
      if (why) toast(why);
      else if (!once || detail < 2) run();
    },
  };
  return h("button", attributes, label);
}

export const empty = (title, ...text) => h("div.empty-state", h("h2", title), h("p", text));

export const trouble = (error) =>
  h(
    "div.empty-state",
    h("h1", "This cannot be shown"),
    [error.message, error.hint].filter(Boolean).map(message),
  );

const unfolded = new Set();

/** A long reply starts folded. */
export function reply(text, key) {
  const quote = h("blockquote.reply", prose(text.trim()));
  if (text.length < 400 && text.trim().split("\n").length < 5) return quote;
  const draw = () => {
    quote.classList.toggle("folded", !unfolded.has(key));
    toggle.textContent = unfolded.has(key) ? "Show less" : "Show all";
  };
  const flip = () => draw(unfolded.delete(key) || unfolded.add(key));
  const toggle = button("", flip, { style: "link", focus: key });
  draw();
  return h("div", quote, toggle);
}

export function command(text) {
  const copy = () => navigator.clipboard.writeText(text).then(() => toast("Copied"), showError);
  return h("div.command", h("code", text), button("Copy", copy, { style: "quiet" }));
}
