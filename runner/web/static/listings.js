// The rows by which a preview names changes, git work and what they would break.

import { list, message, quoting } from "./dialogs.js";
import { h } from "./dom.js";
import { fileName, lineCounts, sign } from "./parts.js";
import { some } from "./wording.js";

const aside = (...parts) => {
  const text = parts.filter(Boolean).join("; ");
  return text && h("span.dim", " · ", quoting(text));
};

/** A list with its heading, or nothing if it is empty. */
export const section = (heading, items, draw) =>
  items.length > 0 && h("section", h("h3", heading), list(items, draw));

export const changeRow = (change) => [
  change.change && sign(change.change),
  " ",
  fileName(change),
  change.added + change.removed > 0 && [" ", lineCounts(change)],
  aside(
    change.change !== "deleted" && some(change.symbols.map((symbol) => symbol.name || "top level")),
    ...change.reasons,
  ),
];

export const gitRow = ({ kind, name, repository, summary, commits, reasons }, note) => [
  ["git", kind, name !== kind && name, repository && `in ${repository}`].filter(Boolean).join(" "),
  summary && `: ${summary}`,
  aside(...reasons, note),
  subjects(commits),
];

export const subjects = (commits) =>
  commits.length > 0 &&
  h(
    "ul.subjects",
    commits.map((subject) => h("li", subject)),
  );

/** `fate` says what becomes of a change that is needed. */
export const needsAndBreaks = ({ unmet_needs = [], breaks = [] }, fate) => [
  section(`Needed, but ${fate}`, unmet_needs, ({ selector, needs, name }) => [
    needs,
    aside(`${selector} uses ${name}`),
  ]),
  section("Would break", breaks, ({ path, line, name, reason }) => [
    `${path}, line ${line}`,
    aside(`uses ${name}, which ${reason}`),
  ]),
];

export const notes = (texts) => texts.map((text) => message(`Note: ${text}.`));
