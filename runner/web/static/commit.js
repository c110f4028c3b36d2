// The commit dialog: what would go where, the ways to land it, approvals and checks.

import { message } from "./dialogs.js";
import { h, prose } from "./dom.js";
import { changeRow, gitRow, needsAndBreaks, notes, section, subjects } from "./listings.js";
import { previewed } from "./preview.js";
import { counted, some } from "./wording.js";

const WAYS = {
  apply: ["Apply", "The files go to your workspace, with the task's own git commits as they are."],
  rebase: ["Rebase", "The task's commits are replayed on your branch."],
  squash: ["Squash", "All of it becomes one commit on your branch."],
  branch: ["Branch", "It goes to a branch of its own. Your files stay as they are."],
};

const wayOf = ({ rebase, squash, branch }) =>
  branch != null ? "branch" : squash ? "squash" : rebase ? "rebase" : "apply";

// New objects come with a ref, and say nothing of their own.
const gitLines = ({ git }, test) => git.filter((line) => line.kind !== "objects" && test(line));
const arrives = (line) => line.result === "applied" || Boolean(line.diverted_to);
const asks = (each) => each.verdict === "ask";
const failedChecks = ({ checks }, { despite }) =>
  checks.filter((check) => !check.passed && !despite.includes(check.command));

/** A branch takes the files as commits, so they are in no list of the workspace's changes. */
function filesOf(task, { applied, landing }) {
  if (landing?.way !== "branch") return applied;
  const known = new Map(task.changes.map((change) => [change.path, change]));
  return landing.paths.map((path) => known.get(path) ?? { path, symbols: [], reasons: [] });
}

const asksApproval = (task, trial) =>
  [...filesOf(task, trial), ...gitLines(trial, arrives)].some(asks);

/**
 * Commit what is `picked`, or everything. `caution` is a sentence for one who may have meant less.
 * The digest of `task` ties it to the changes that were shown.
 */
export function commit(task, picked, caution) {
  const fields = { task: task.task, reviewed: task.digest, only: picked?.selectors };
  // An approval covers only what its preview lists, so no check's failure until that is shown.
  return open({ task, picked, caution, failed: [] }, { ...fields, approve: true, despite: [] });
}

function open(scene, fields) {
  return previewed(
    "commit",
    fields,
    (trial, fields) => describe(scene, trial, fields),
    (result, trial, fields) => report(scene, result, fields),
    (change) => new Options(scene, change),
  );
}

/** How the work lands, and what comes along. Each option shows only where it would matter. */
class Options {
  #ways = new Map();
  #branch = h("input", { spellcheck: "false" });
  #message = h("textarea", { rows: 5 });
  #approve = h("input", { type: "checkbox" });
  #needs = h("input", { type: "checkbox" });
  #rows = {
    about: h("p.dim"),
    branch: h("label", "Name of the branch", this.#branch),
    message: h("label.stacked", "Message", this.#message),
    approve: h("label", this.#approve, "Approve what policy asks about"),
    needs: h("label", this.#needs, "Also take what the selection needs"),
  };
  #proposed = "";
  #way;
  #task;
  #change;

  constructor({ task, picked }, change) {
    [this.#task, this.#change] = [task, change];
    // A rebase and a branch take whole commits. A plain folder has no commits at all.
    const names = !task.branch ? [] : picked ? ["apply", "squash"] : Object.keys(WAYS);
    const choice = (way) => {
      const onchange = () => this.#choose(way);
      this.#ways.set(way, h("input", { type: "radio", name: "way", onchange }));
      return h("label", this.#ways.get(way), WAYS[way][0]);
    };
    const group = { role: "radiogroup", "aria-label": "How it lands", hidden: !names.length };
    this.element = h(
      "div.options",
      h("div.ways", group, names.map(choice)),
      Object.values(this.#rows),
    );
    this.#branch.oninput = () => this.#branch.value && change({ branch: this.#branch.value });
    // The way may have been the choice of the settings, and a message needs it spelled out.
    this.#message.oninput = () => this.#choose(this.#way);
    this.#approve.onchange = () => change({ approve: this.#approve.checked });
    this.#needs.onchange = () => change({ with_needs: this.#needs.checked });
  }

  #choose(way) {
    this.#way = way;
    this.#change({
      rebase: way === "rebase",
      squash: way === "squash",
      branch: way === "branch" ? this.#branch.value || this.#task.task : null,
      message: way === "apply" ? null : this.#ownMessage,
      git: null,
    });
  }

  /** Null while the field is empty, or holds what the server has proposed. */
  get #ownMessage() {
    const { value } = this.#message;
    return value.trim() && value !== this.#proposed ? value : null;
  }

  update(fields, trial) {
    // The setting `rebase` can choose a way too.
    const way = (this.#way = trial?.landing?.way ?? wayOf(fields));
    for (const [name, radio] of this.#ways) radio.checked = name === way;
    this.#rows.about.textContent = WAYS[way][1];
    if (document.activeElement !== this.#branch) this.#branch.value = fields.branch ?? "";
    // What the user has typed stays: over a way that takes no message, and after a failed check.
    this.#message.value ||= fields.message ?? "";
    const proposed = trial?.landing?.message?.trimEnd() ?? "";
    if (trial && !this.#ownMessage && document.activeElement !== this.#message) {
      this.#message.value = this.#proposed = proposed;
    }
    this.#message.placeholder =
      proposed || "With a message, what the task has not committed becomes a last commit.";
    this.#approve.checked = fields.approve;
    this.#needs.checked = Boolean(fields.with_needs);
    const { changes, git } = this.#task;
    const asked = trial ? asksApproval(this.#task, trial) : [...changes, ...git].some(asks);
    const shown = {
      about: trial && this.#ways.size > 0,
      branch: way === "branch",
      message: trial?.landing || fields.message,
      approve: asked || !fields.approve,
      needs: fields.with_needs || (fields.only && trial?.unmet_needs.length),
    };
    for (const [name, row] of Object.entries(this.#rows)) row.hidden = !shown[name];
    this.#branch.required = shown.branch;
  }
}

function describe({ task, picked, caution, failed }, trial, fields) {
  const { landing } = trial;
  const [own, ...others] = gitLines(trial, arrives);
  const brought = landing ? others : [own, ...others].filter(Boolean);
  const files = filesOf(task, trial);
  const anything = files.length > 0 || own;
  const diverted = brought.filter((line) => line.diverted_to);
  const lead = [
    failed.map(checkOutput),
    caution && anything && h("p.banner.amber", caution),
    trial.begun_on &&
      h(
        "p.banner.amber",
        `This task was begun on ${trial.begun_on}, but your workspace is now on ${trial.now_on}.`,
      ),
  ];
  const body = [
    section("Needs your approval", files.filter(asks), changeRow),
    section(
      landing?.way === "branch" ? "Goes to the branch" : "Goes to your workspace",
      files.filter((change) => !asks(change)),
      changeRow,
    ),
    landing && landingSection(landing, own),
    section(
      "Git work",
      brought.filter((line) => !line.diverted_to),
      (line) => gitRow(line),
    ),
    diverted.map((line) =>
      section(`Goes to ${line.diverted_to}, not to ${line.name}`, [line], () =>
        gitRow({ ...line, summary: "" }, line.note.split(", so the commits")[0]),
      ),
    ),
    section("Also taken, since the selection needs it", trial.also_taken),
    staying(trial),
    needsAndBreaks(trial, "stays in the copy"),
    trial.merged.length > 0 && h("p", `To be merged with your edits: ${some(trial.merged)}.`),
    notes(ownNotes(trial)),
    anything &&
      task.checks.length > 0 &&
      section(
        failed.length
          ? "These checks run again. Only the failure above is accepted"
          : "These checks run first. If one fails, you are asked again",
        task.checks,
      ),
  ];
  if (!anything) return { title: "Nothing would be committed", lead, body };
  const verb = asksApproval(task, trial) ? "Approve and commit" : "Commit";
  const isAll = !picked && files.length > 1 && files.length === task.changes.length;
  const isAsTicked = picked && !trial.held.length;
  const what = isAsTicked
    ? picked.summary + (trial.also_taken.length ? " and what that needs" : "")
    : files.length
      ? `${isAll ? "all " : ""}${counted(files.length, "change")}`
      : "the git work";
  return {
    title: failed.length ? `Commit ${what} in spite of the check?` : `Commit ${what}?`,
    lead,
    body,
    yes: failed.length ? `${verb} in spite of it` : trial.begun_on ? `${verb} there` : verb,
    style: failed.length ? "danger" : "primary",
    careful: failed.length > 0 || Boolean(caution),
    working: task.checks.length ? "Running the checks…" : undefined,
  };
}

/** The branch's name and the message are in their fields, and may be being typed. */
function landingSection({ way, branch, old, commits, message, signed }, line) {
  const where = way !== "branch" ? branch : old ? "The existing branch" : "A new branch";
  const heading = `${where} gains ${counted(commits.length, signed ? "signed commit" : "commit")}`;
  const row = () => [
    subjects(message ? ["(with the message above)", ...commits.slice(1)] : commits),
    line.reasons.length > 0 && h("span.dim", `Needs your approval: ${line.reasons.join("; ")}`),
  ];
  return section(heading, [line], row);
}

function staying(result) {
  const git = gitLines(result, (line) => !arrives(line));
  const row = (each) => (each.path ? changeRow(each) : gitRow({ ...each, summary: "" }, each.note));
  return section("Stays in the copy", [...result.held, ...git], row);
}

const checkOutput = ({ command, timed_out, exit_code, output }) =>
  h(
    "section.check",
    h(
      "p",
      ["The check ", h("code", command)],
      timed_out ? " timed out." : ` failed with code ${exit_code}.`,
    ),
    output && h("pre", { tabindex: 0 }, prose(output)),
  );

/** The dialog says in its own words that the branch was switched, and that checks will run. */
const ownNotes = ({ notes, begun_on }) =>
  notes.slice(begun_on ? 1 : 0).filter((note) => !/^\S+ checks? would run first/.test(note));

function report(scene, result, fields) {
  const { applied, landing, checkpoint } = result;
  const failed = failedChecks(result, fields);
  if (failed.length) {
    const all = result.checks.filter((check) => !check.passed);
    const despite = all.map((check) => check.command);
    return {
      headline: "A check failed, so nothing was committed",
      details: failed.map(checkOutput),
      next: () => open({ ...scene, failed: all }, { ...fields, despite }),
    };
  }
  const brought = gitLines(result, arrives);
  const what = [
    applied.length && counted(applied.length, "change"),
    brought.length && "the git work",
  ];
  const done = landing
    ? `Landed ${counted(landing.commits.length, "commit")} on ${landing.branch}`
    : what.some(Boolean)
      ? `Committed ${what.filter(Boolean).join(" and ")}`
      : "Nothing was committed";
  // The preview has said the rest.
  const details = brought
    .filter((line) => line.diverted_to)
    .map((line) => message(`git ${line.name}: ${line.note}`));
  return { headline: done + (checkpoint ? ` · checkpoint ${checkpoint}` : ""), details };
}
