// The hosts that a task waits to reach, each with the buttons that answer it.

import { answer } from "./actions.js";
import { h } from "./dom.js";
import { button } from "./parts.js";

function question(task, asked, named) {
  const choice = (label, fields, style) =>
    button(label, () => answer(task, asked, fields), {
      style,
      name: `${label} ${asked.target}`,
      // A question about a private address must not inherit the focus of the one before it.
      focus: `${label} ${task} ${asked.target} ${asked.private}`,
      hint: fields.always ? "For every task of every workspace" : "For this task",
    });
  const words = h(
    "div",
    h("p", named ? h("code", task) : "This task", " asks to reach ", h("code.host", asked.target)),
    h(
      "p.dim",
      asked.private && h("strong", "This host is on your own machine or network. "),
      `Without an answer it is refused at ${new Date(asked.expires * 1000).toLocaleTimeString()}.`,
    ),
  );
  const buttons = [
    choice("Always deny", { deny: true, always: true }, "quiet"),
    choice("Always allow", { always: true }, "quiet"),
    choice("Deny", { deny: true }),
    choice("Allow", {}, "primary"),
  ];
  return h(`li.${asked.private ? "red" : "amber"}`, words, h("div.buttons", buttons));
}

/** `named` is for a page that shows several tasks. */
export function questions(tasks, { named = false } = {}) {
  const rows = tasks.flatMap((task) =>
    task.questions.map((asked) => question(task.task, asked, named)),
  );
  return rows.length > 0 && h("ul.questions", { "aria-label": "Hosts that wait for you" }, rows);
}
