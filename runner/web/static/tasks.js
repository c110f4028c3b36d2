// The workspace's page: its tasks, and its checkpoints, which outlive them.

import { call } from "./api.js";
import { Checkpoints } from "./checkpoints.js";
import { fill, h } from "./dom.js";
import { empty, facts, lineCounts, standingBadge, taskAddress } from "./parts.js";
import { questions } from "./questions.js";
import { counted, moment, oneLine, some } from "./wording.js";

function row(task) {
  const about = facts(
    h("code", task.task),
    `started ${moment(task.created)}`,
    counted(task.turns, "turn"),
    task.problem ?? counted(task.changes, "change"),
    task.other_tasks?.length && `shares files with ${some(task.other_tasks)}`,
  );
  const link = { href: taskAddress(task.task), "data-focus": task.task };
  const words = h("div", h("h3", oneLine(task.title ?? task.task)), about);
  return h("li", h("a", link, words, lineCounts(task), standingBadge(task.standing)));
}

export class TasksPage {
  #list = h("div");
  #checkpoints = new Checkpoints();
  element = h(
    "div.workspace",
    h("h1", "Tasks"),
    this.#list,
    h("h2", "Checkpoints"),
    this.#checkpoints.element,
  );

  async read() {
    const { tasks } = await call("tasks");
    const none = empty(
      "No tasks yet",
      "Start one with ",
      h("code", "task run -- COMMAND"),
      ", and it appears here.",
    );
    const rows = tasks.length ? h("ul.tasks.card", tasks.map(row)) : none;
    fill(this.#list, questions(tasks, { named: true }), rows);
    await this.#checkpoints.update();
  }
}
