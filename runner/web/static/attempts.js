// Attempts side by side: how each ended, and a grid of the symbols that they changed.

import { call } from "./api.js";
import { list } from "./dialogs.js";
import { diff, load } from "./diff.js";
import { fill, h, prose } from "./dom.js";
import { needsAndBreaks, notes } from "./listings.js";
import { badge, button, facts, fileName, lineCounts, remark, sign, taskAddress } from "./parts.js";
import { previewed } from "./preview.js";
import { stopButton } from "./runs.js";
import { counted, duration, number, oneLine, some } from "./wording.js";

const UNDER_WAY = ["waiting", "running", "checking"];
const COLOURS = { passed: "green", failed: "red", interrupted: "red", stale: "amber" };
const AGREEING = ["green", "blue", "amber", "violet"];
const ROWS_AT_ONCE = 200;

export const comparisonAddress = (names) => `#/compare/${names.map(encodeURIComponent).join(",")}`;

const letter = (at) => String.fromCharCode(65 + (at % 26)) + (Math.floor(at / 26) || "");
const nameOf = ({ name, kind }) => name || (kind === "file" ? "the file" : "top level");
const subjectOf = (symbol) =>
  symbol.kind === "file" ? symbol.path : `${nameOf(symbol)} in ${symbol.path}`;
const placeOf = ({ path, name, kind }) => (kind === "file" ? { path } : { path, name });

const diffs = (files) =>
  files.map((file) => [h("p.heading", sign(file.change), fileName(file)), diff(file)]);

function take(symbol, source, task) {
  const what = subjectOf(symbol);
  const describe = (trial) => {
    if (!trial.paths.length)
      return { title: "Nothing to take", body: h("p", `${task} has this already.`) };
    const body = [
      h("div.excerpt", { tabindex: 0 }, diffs(trial.files)),
      needsAndBreaks(trial, "not taken"),
      notes(trial.notes),
      h("p", `This changes the copy of ${task}, as a step that its timeline can undo.`),
    ];
    return { title: `Take ${what} from ${source} into ${task}?`, body, yes: "Take" };
  };
  const report = () => ({ headline: `Took ${what} into ${task}` });
  return previewed("take", { task, source, ...placeOf(symbol) }, describe, report);
}

function checkAgain(names) {
  const describe = ({ checks, tasks }) => ({
    title: `Check ${counted(tasks.length, "task")} again?`,
    body: [list(checks), h("p", `They run on throwaway copies of ${some(tasks)}.`)],
    yes: "Run checks",
    working: "Running the checks…",
  });
  const report = ({ passed }) => ({ headline: `${some(passed) || "None"} passed` });
  return previewed("check", { names }, describe, report);
}

function heading({ task, state }) {
  const link = h("a", { href: taskAddress(task), "data-focus": task }, task);
  const colour = UNDER_WAY.includes(state) ? "blue" : COLOURS[state];
  return h("th", { scope: "col" }, link, badge(state, colour));
}

/** What a reader must know before trusting a column. */
function warnings({ task, edited_tests, error, left_behind, reasons, verdict }) {
  const banner = (colour, text) => h(`p.banner.${colour}`, text);
  return [
    edited_tests.length > 0 &&
      banner("red", `${task} edited what judges it: ${some(edited_tests)}`),
    error && banner("red", `${task}: ${error}`),
    ...left_behind.map((line) => banner("amber", `${task}: did not come back: ${line}`)),
    reasons.length > 0 &&
      (verdict === "deny"
        ? banner("red", `Policy denies ${task}: ${some(reasons, 3)}`)
        : banner("amber", `Policy asks about ${task}: ${some(reasons, 3)}`)),
  ];
}

export class ComparisonPage {
  element = h("div.comparison");
  #names;
  #found;
  #length = ROWS_AT_ONCE;
  /** The cell whose diff or output is shown beneath its row. */
  #open = {};
  #body = h("div");
  #into;

  constructor(names) {
    this.#names = names;
  }

  async read() {
    this.#found = await call("compare", { names: this.#names });
    this.#draw();
  }

  #draw() {
    const { attempts, symbols } = this.#found;
    const rest = symbols.length - this.#length;
    const more = () => this.#draw((this.#length += ROWS_AT_ONCE));
    const files = Map.groupBy(symbols.slice(0, this.#length), (symbol) => symbol.path);
    const table = h(
      "table",
      h("thead", h("tr", h("th", { scope: "col" }, "Attempt"), attempts.map(heading))),
      h("tbody", this.#results()),
      [...files].map(([path, own]) => h("tbody", this.#file(path, own))),
    );
    const scrolled = this.element.querySelector(".grid")?.scrollLeft;
    const grid = h("div.grid.card", table);
    const legend =
      "In a row, the same letter is the same code, formatting and comments aside. Press one to read it, or to take it.";
    fill(
      this.element,
      this.#title(),
      h("div.banners", attempts.map(warnings)),
      grid,
      rest > 0 && button(`${number(rest)} more`, more, { style: "link", focus: "more" }),
      symbols.length ? h("p.dim", legend) : remark("No attempt has changed a file."),
    );
    grid.scrollLeft = scrolled;
  }

  #title() {
    const { name, attempts, checks } = this.#found;
    const commands = new Set(attempts.map((each) => each.command));
    const under = attempts.filter((each) => UNDER_WAY.includes(each.state));
    const about = facts(
      `${number(attempts.filter((each) => each.passed).length)} of ${number(attempts.length)} passed`,
      commands.size === 1 && h("code", oneLine(attempts[0].command, 90)),
    );
    const why = under.length > 0 && "Wait for the attempts to end, or stop them.";
    const buttons = [
      checks.length > 0 && button("Check again", () => checkAgain(this.#names), { why }),
      under.length > 0 && stopButton("the attempts", { tasks: under.map((each) => each.task) }),
    ];
    const title = name ? `Attempts of ${name}` : some(attempts.map((each) => each.task));
    return h("div.title", h("div", h("h1", title), h("p.about", about)), h("div.buttons", buttons));
  }

  #results() {
    const { attempts, checks } = this.#found;
    const plain = (label, cell) =>
      attempts.some(cell) && this.#row(label, label, (each) => cell(each) && { face: cell(each) });
    const ran = (what, task, face, colour, output) => ({
      face,
      colour,
      name: `${face}: output of ${what} in ${task}`,
      detail: () => h("pre", { tabindex: 0 }, prose(output.trimEnd() || "It printed nothing.")),
    });
    const exit = ({ task, exit_code, timed_out, limit, output }) => {
      const face = timed_out ? "timed out" : limit ? `${limit} limit` : `exit ${exit_code}`;
      return (
        exit_code !== null && ran("the command", task, face, exit_code ? "red" : "grey", output)
      );
    };
    const check = (command, { task, stale, checks: own }) => {
      const { passed, timed_out, output } = own.find((each) => each.command === command) ?? {};
      const failure = timed_out ? "timed out" : "failed";
      const look = stale ? ["stale", "amber"] : passed ? ["ok", "green"] : [failure, "red"];
      return output !== undefined && ran(command, task, ...look, output);
    };
    const differ = attempts.some((each) => each.command !== attempts[0].command);
    return [
      differ && plain("Command", (each) => h("code", oneLine(each.command, 60))),
      this.#row("exit", "Ended with", exit),
      checks.map((command) =>
        this.#row(`check ${command}`, ["Check ", h("code", oneLine(command, 60))], (each) =>
          check(command, each),
        ),
      ),
      plain(
        "Changes",
        (each) => each.files > 0 && [counted(each.files, "file"), " ", lineCounts(each)],
      ),
      plain("Time", ({ seconds }) => seconds !== null && duration(seconds)),
      plain("Tokens", ({ tokens }) => tokens !== null && number(tokens)),
      plain("Price", ({ price }) => price !== null && `$${price.toFixed(2)}`),
    ];
  }

  #file(path, symbols) {
    const row = (symbol, label) =>
      this.#row(JSON.stringify([path, symbol.name]), label, ({ task }) => this.#cell(symbol, task));
    if (symbols.length === 1 && symbols[0].kind === "file")
      return row(symbols[0], fileName({ path }));
    const colspan = this.#found.attempts.length + 1;
    return [
      h("tr", h("th", { scope: "rowgroup", colspan }, fileName({ path }))),
      symbols.map((each) => row(each, h(each.name ? "code.symbol" : "span.symbol", nameOf(each)))),
    ];
  }

  #cell(symbol, task) {
    const at = symbol.groups.findIndex((group) => group.includes(task));
    if (at < 0) return null;
    const change = symbol.changes[at];
    const face = change === "deleted" ? change : letter(at);
    // Colour is for agreement, so that it stands out.
    const agreeing = symbol.groups[at].length > 1 && AGREEING[at % AGREEING.length];
    return {
      face,
      colour: change === "deleted" ? "red" : agreeing || "grey",
      name: `${face}: ${subjectOf(symbol)} in ${task}`,
      detail: () => {
        load(this.#body, call("cell", { task, ...placeOf(symbol) }), ({ files }) => diffs(files));
        const title = h("h2", `${task} ${change} `, h("code", subjectOf(symbol)));
        return [h("header", title, this.#taking(symbol, task, symbol.groups[at])), this.#body];
      },
    };
  }

  /** The task that was last taken into stays the choice, since one is usually built up. */
  #taking(symbol, source, agreeing) {
    const others = this.#found.attempts.filter(({ task }) => !agreeing.includes(task));
    if (!others.length) return h("span.dim", "All have this.");
    const best = others.find(({ task }) => task === this.#into) ?? others.find((a) => a.passed);
    const into = h(
      "select",
      { "data-focus": "into", onchange: () => (this.#into = into.value) },
      others.map(({ task }) => h("option", { selected: task === best?.task }, task)),
    );
    const run = () => take(symbol, source, (this.#into = into.value));
    return [h("label", "Into", into), button("Take", run, { style: "primary" })];
  }

  /** `cellOf(attempt)` gives a `face`, and for one that opens a `name`, `colour` and `detail()`. */
  #row(row, label, cellOf) {
    const { attempts } = this.#found;
    let detail;
    const cells = attempts.map((attempt) => {
      const cell = cellOf(attempt);
      if (!cell) return h("td.dim", { title: "Nothing" }, "·");
      if (!cell.detail) return h("td", cell.face);
      const isOpen = this.#open.row === row && this.#open.task === attempt.task;
      const toggle = () => {
        this.#open = isOpen ? {} : { row, task: attempt.task };
        this.#body = h("div");
        this.#draw();
      };
      const options = { style: `cell ${cell.colour}`, name: cell.name, focus: row + attempt.task };
      const element = button(cell.face, toggle, options);
      element.setAttribute("aria-expanded", isOpen);
      if (isOpen) detail = h("td", { colspan: attempts.length + 1 }, h("div", cell.detail()));
      return h("td", element);
    });
    return [h("tr", h("th", { scope: "row" }, label), cells), detail && h("tr.detail", detail)];
  }
}
