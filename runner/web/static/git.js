// A task's git work: its commits, the paths that they change, and where they would land.

import { call } from "./api.js";
import { quoting } from "./dialogs.js";
import { diff, load } from "./diff.js";
import { h } from "./dom.js";
import { Folds } from "./folds.js";
import { badge, fileName, lineCounts, remark, sign, verdictBadge } from "./parts.js";
import { some } from "./wording.js";

const OPENED_AT_ONCE = 3;

const yoursBadge = (yours) => yours && badge("your uncommitted work", "amber");

function forecast({ forecast, note, diverted_to }) {
  if (diverted_to) return `Commit would divert it to ${diverted_to}, because ${note}.`;
  return forecast === "left"
    ? `Commit would leave it in the copy: ${note}.`
    : `On commit, ${note}.`;
}

const commitDiffs = ({ commits }) =>
  commits.map(({ commit, subject, refs, yours, ...shown }) => [
    h(
      "h4.side",
      commit ? [h("code", commit.slice(0, 7)), ` ${subject} `] : "Staged ",
      h("span.dim", `(${refs.join(", ")}) `),
      yoursBadge(yours),
    ),
    diff(shown),
  ]);

/** One commit: its subject, which opens to its files. */
function commitRow(task, commit, subject) {
  const folds = new Folds(({ commits }) =>
    commits.filter((each) => each.commit === commit).map((each) => diff(each)),
  );
  const row = (file) =>
    folds.file(
      ["commits-file", { task, path: file.path }],
      [sign(file.change), fileName(file)],
      yoursBadge(file.yours),
    );
  const draw = (files) => {
    if (!files.length) return remark("This commit changes no file.");
    const list = folds.list(commit, files, row);
    if (files.length <= OPENED_AT_ONCE) {
      for (const toggle of list.querySelectorAll(".toggle")) toggle.click();
    }
    return list;
  };
  const body = h("div");
  const ontoggle = ({ target }) => {
    if (!target.open || body.querySelector("ul")) return;
    load(body, call("git-commit", { task, commit }), draw);
  };
  const summary = h(
    "summary",
    { "data-focus": commit },
    h("code", commit.slice(0, 7)),
    ` ${subject}`,
  );
  return h("li", h("details", { ontoggle }, summary, body));
}

export class GitWork {
  #commits = new Map();
  #folds = new Map();

  lines(task) {
    // Open diffs stay open while their line stays the same.
    const earlier = this.#folds;
    this.#folds = new Map();
    return task.git.map((line) => {
      const { kind, name, repository, summary, changes } = line;
      const key = JSON.stringify([kind, name, repository, summary, changes]);
      this.#folds.set(key, earlier.get(key) ?? new Folds(commitDiffs));
      return this.#line(task.task, line, this.#folds.get(key));
    });
  }

  #line(task, line, folds) {
    const { kind, name, repository, summary, verdict, reasons, commits, changes } = line;
    const row = (change) => {
      const symbols = change.symbols.map((symbol) => symbol.name).filter(Boolean);
      return folds.file(
        ["commits-file", { task, path: change.path }],
        [sign(change.change), fileName(change)],
        yoursBadge(change.yours),
        h("span.dim.what", [...change.marks, some(symbols)].filter(Boolean).join("; ")),
        lineCounts(change),
      );
    };
    // A commit never changes, so its row is kept, open or closed.
    const commit = (subject, at) => {
      const [id, kept] = [line.commit_ids[at], this.#commits];
      if (!id) return h("li", subject);
      const key = JSON.stringify([kind, name, repository, id]);
      if (!kept.has(key)) kept.set(key, commitRow(task, id, subject));
      return kept.get(key);
    };
    return h(
      "div.git",
      kind,
      name && name !== kind && [" ", h("code", name)],
      `${repository ? ` in ${repository}` : ""}: ${summary} `,
      verdictBadge(verdict),
      reasons.length > 0 && ` ${reasons.join("; ")}`,
      line.forecast && h("p.forecast", quoting(forecast(line))),
      commits.length > 0 && h("ul.commits", { "aria-label": "Commits" }, commits.map(commit)),
      changes.length > 0 &&
        folds.list(
          `git ${kind} ${name} ${repository}`,
          changes.toSorted((a, b) => b.yours - a.yours),
          row,
        ),
    );
  }
}
