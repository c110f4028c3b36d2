// A task's git work: its commits, the paths that they change, and where they would land.

import { quoting } from "./dialogs.js";
import { diff } from "./diff.js";
import { h } from "./dom.js";
import { Folds } from "./folds.js";
import { badge, fileName, lineCounts, sign, verdictBadge } from "./parts.js";
import { some } from "./wording.js";

const yoursBadge = (yours) => yours && badge("your uncommitted work", "amber");

function forecast({ forecast, note, diverted_to }) {
  if (diverted_to) return `Commit would divert it to ${diverted_to}, because ${note}.`;
  return forecast === "left" ? `Commit would leave it in the copy: ${note}.` : `On commit, ${note}.`;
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

export class GitWork {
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
    return h(
      "div.git",
      kind,
      name && name !== kind && [" ", h("code", name)],
      `${repository ? ` in ${repository}` : ""}: ${summary} `,
      verdictBadge(verdict),
      reasons.length > 0 && ` ${reasons.join("; ")}`,
      line.forecast && h("p.forecast", quoting(forecast(line))),
      commits.length > 0 &&
        h(
          "ul.subjects.dim",
          commits.map((subject) => h("li", subject)),
        ),
      changes.length > 0 &&
        folds.list(
          `git ${kind} ${name} ${repository}`,
          changes.toSorted((a, b) => b.yours - a.yours),
          row,
        ),
    );
  }
}
