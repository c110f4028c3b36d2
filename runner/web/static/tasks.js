// The workspace's page: a board of its tasks, and its checkpoints, which outlive them.

import { call } from "./api.js";
import { comparisonAddress } from "./attempts.js";
import { Checkpoints } from "./checkpoints.js";
import { fill, h } from "./dom.js";
import { empty, facts, standingBadge, taskAddress, totalCounts } from "./parts.js";
import { questions } from "./questions.js";
import { portLinks, stopButton } from "./runs.js";
import { counted, moment, number, oneLine, some } from "./wording.js";

const COLUMNS = {
  waiting: ["Waiting for you", "Nobody waits for you."],
  running: ["Running", "Nothing runs."],
  review: ["To review", "Nothing to review."],
  done: ["Nothing to commit", "Tasks come here once they are committed."],
};
const STAGES = { waiting: ["Waiting for its turn", "blue"], checking: ["Being checked", "blue"] };
const VERDICTS = {
  passed: ["Passed", "green"],
  failed: ["A check failed", "red"],
  stale: ["Changed since its checks", "amber"],
};

const runs = (task) => task.running || task.attempt === "running" || task.attempt in STAGES;

/** The standing says what a commit would do. Where that is all well, there may be more to say. */
function stateBadge({ attempt, standing, state }) {
  const committed = state === "committed" && standing === "empty" && ["Committed", "grey"];
  const verdict = ["ready", "unchecked"].includes(standing) && VERDICTS[attempt];
  const [text, colour] = STAGES[attempt] || committed || verdict || [];
  return text ? h(`span.badge.standing.${colour}`, text) : standingBadge(standing);
}

function columnOf(task) {
  if (task.state === "waiting" || task.problem) return "waiting";
  if (runs(task)) return "running";
  if (["conflict", "failed", "interrupted"].includes(task.state)) return "waiting";
  return task.state === "committed" || (!task.changes && task.standing === "empty")
    ? "done"
    : "review";
}

/** A question about a host expires, and an agent stands idle. The rest can wait. */
const urgency = (task) => (task.questions.length ? 0 : task.state === "waiting" ? 1 : 2);
const longestWaitFirst = (a, b) => urgency(a) - urgency(b) || a.last_used - b.last_used;
const newestFirst = (a, b) => b.created - a.created;

function card(task) {
  const name = task.task;
  const link = (label, href, more) =>
    h("a", { href, "data-focus": `${name} ${href}`, ...more }, label);
  const title = oneLine(task.title ?? task.latest_title ?? name, 90);
  const latest = oneLine(task.latest_title ?? "", 90);
  const size = facts(
    task.problem,
    task.changes > 0 && counted(task.changes, "change"),
    totalCounts([task]),
    task.turns > 1 && counted(task.turns, "turn"),
    task.behind > 0 && task.changes > 0 && `${number(task.behind)} behind ${task.branch}`,
    task.landed_on && `commits on ${task.landed_on}`,
    moment(task.last_used || task.created),
  );
  const others = !task.attempt && task.other_tasks?.length > 0 && task.other_tasks;
  const controls = [
    ...portLinks(task),
    task.has_screen &&
      link("Screen", `${taskAddress(name)}/screen`, { "aria-label": `Screen of ${name}` }),
    task.conflicts > 0 &&
      link("Resolve", `${taskAddress(name)}/conflicts`, { "aria-label": `Resolve ${name}` }),
    runs(task) && stopButton(name, { tasks: [name] }, "quiet"),
  ].filter(Boolean);
  return h(
    "li.card",
    h("header", h("code", name), stateBadge(task)),
    h("h3", link(title, taskAddress(name))),
    latest && latest !== title && h("p.dim", `Latest: ${latest}`),
    h("p", size),
    others &&
      h("p.dim", "Shares files with ", link(some(others, 3), comparisonAddress([name, ...others]))),
    controls.length > 0 && h("footer", controls),
  );
}

function column([key, [title, none]], tasks) {
  const own = tasks.filter((task) => columnOf(task) === key);
  own.sort(key === "waiting" ? longestWaitFirst : newestFirst);
  return h(
    `section.${own.length ? key : "vacant"}`,
    { "aria-label": title },
    h("h2", title, own.length > 0 && h("span.count", number(own.length))),
    own.length ? h("ul", own.map(card)) : h("p.remark", none),
  );
}

function tryLinks(tries) {
  const link = ([name, tasks]) =>
    h(
      "a.card",
      { href: comparisonAddress([name]), "data-focus": `try ${name}` },
      `Compare ${counted(tasks.length, "attempt")} of `,
      h("code", name),
    );
  return h("p.tries", tries.toReversed().map(link));
}

export class TasksPage {
  #board = h("div.overview");
  #checkpoints = new Checkpoints();
  element = h("div.home", this.#board, h("h2", "Checkpoints"), this.#checkpoints.element);

  async read() {
    const { tasks, tries } = await call("board");
    const none = empty(
      "No tasks yet",
      "Start one with ",
      h("code", "task run -- COMMAND"),
      ", and it appears here.",
    );
    const columns = Object.entries(COLUMNS).map((each) => column(each, tasks));
    fill(
      this.#board,
      h("header", h("h1", "Tasks"), tryLinks(tries)),
      questions(tasks, { named: true }),
      tasks.length ? h("div.board", columns) : none,
    );
    await this.#checkpoints.update();
  }
}
