// The hosts that a task waits to reach, each with the buttons that answer it.

import { h } from "./dom.js";
import { button } from "./parts.js";
import { act, previewed, send } from "./preview.js";

const PRIVATE = "This host is on your own machine or network.";

/** The server refuses a private address that was not shown as one. */
const answer = (task, asked, { deny = false }) =>
  act("allow", async () => {
    await send("allow", { task, host: asked.target, private: asked.private, deny });
    return { headline: `${deny ? "Denied" : "Allowed"} ${asked.target} for ${task}` };
  });

/** An answer for every task reaches beyond this page, so it asks first. */
function answerAlways(task, { target }, { deny = false }) {
  const verb = deny ? "Deny" : "Allow";
  const describe = ({ answered }) => ({
    title: `Always ${verb.toLowerCase()} ${target}?`,
    body: [
      answered.some((each) => each.private) && h("p.banner.red", PRIVATE),
      h("p", "This holds for every task of every workspace, now and in later runs."),
    ],
    yes: `Always ${verb.toLowerCase()}`,
    careful: true,
  });
  const report = () => ({ headline: `${deny ? "Denied" : "Allowed"} ${target} for every task` });
  return previewed("allow-always", { task, host: target, deny }, describe, report);
}

function question(task, asked, named) {
  const choice = (label, fields, style) =>
    button(label, () => (fields.always ? answerAlways : answer)(task, asked, fields), {
      style,
      once: true,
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
      asked.private && h("strong", PRIVATE, " "),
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
