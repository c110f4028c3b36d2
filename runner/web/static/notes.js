// Asking the agent for changes, and the notes that wait for it.

import { call } from "./api.js";
import { ask, toast } from "./dialogs.js";
import { h, prose } from "./dom.js";
import { refresh } from "./live.js";
import { button, command } from "./parts.js";
import { previewed } from "./preview.js";
import { counted } from "./wording.js";

// Agents shorten a long message from a hook, so a note's length is limited.
const LONGEST_NOTE = 7000;
const OPENING = /^the user asked for changes.*?: /;
let open = false;

/** How a note gets to whoever works in the task. */
function delivery(task) {
  const resume = task.turns.findLast((turn) => turn.resume)?.resume;
  if (!task.hears_notes) {
    const text = [
      "What ran in this task has no hooks, so it will not be told. It can read the file that ",
      [h("code", "$COWTASK_NOTES"), " names. An agent with hooks is told when you start one:"],
    ];
    return [h("p.dim", text), command(`task run ${task.task} -- AGENT`)];
  }
  if (task.running || !resume) return h("p.dim", "The agent hears this with your next prompt.");
  return [h("p.dim", "To resume the agent:"), command(resume)];
}

/** `opening()` comes before what the user types. `replacing` is the number of a queued note. */
async function write(task, title, { opening, above, below, text = "", replacing }) {
  const note = h("textarea", {
    required: true,
    rows: 5,
    maxlength: LONGEST_NOTE,
    "aria-label": "Note",
    placeholder: "What should change?",
  });
  note.value = text;
  note.onkeydown = (event) => {
    if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) note.form.requestSubmit();
  };
  const submit = () => {
    if (!note.value.trim()) throw new Error("the note is empty");
    return call("tell", { task: task.task, note: opening() + note.value.trim(), replacing });
  };
  const yes = task.hears_notes && !replacing ? "Queue note" : "Save note";
  if (!(await ask(title, [above, note, below, delivery(task)], { yes, submit }))) return;
  open = true;
  await refresh();
  toast(task.hears_notes ? "Queued for the agent's next prompt" : "Saved in the task's notes file");
}

// A note keeps its lines, but a file's name must not add any.
const onOneLine = (path) => path.replace(/[\p{Cc}\u2028\u2029]/gu, " ");

/** On the whole task, or with `path` on a file and perhaps one of its lines. */
export function askForChanges(task, { path, line, removed, text } = {}) {
  const number = path && h("input", { type: "number", min: 1, value: line, placeholder: "any" });
  const opening = () => {
    const at = number?.value ? `, ${removed ? "removed " : ""}line ${number.value}` : "";
    return `the user asked for changes${path ? ` in ${onOneLine(path)}${at}` : ""}: `;
  };
  return write(task, `Ask for changes${path ? ` in ${path}` : ""}`, {
    opening,
    above: text && h("pre", prose(text)),
    below: number && h("label", "Line", number),
  });
}

export const askToResolve = (task, paths) =>
  write(task, "Ask for changes", {
    opening: () => "the user asked for changes: ",
    text: `Resolve the conflict markers in ${paths.map(onOneLine).join(", ")}.`,
  });

function edit(task, number, text) {
  const opening = text.match(OPENING)?.[0] ?? "";
  const fields = { opening: () => opening, text: text.slice(opening.length), replacing: number };
  return write(task, "Edit the note", {
    ...fields,
    above: opening && h("p.dim", opening),
  });
}

const withdraw = (task, number) =>
  previewed(
    "withdraw-note",
    { task: task.task, number },
    ({ text }) => ({ title: "Withdraw this note?", body: h("pre", prose(text)), yes: "Withdraw" }),
    () => ({ headline: "Withdrew the note" }),
  );

export function queuedNotes(task) {
  const own = new Set(task.own_notes.map(([, text]) => text));
  // What the user did to files is told by hooks only.
  const news = task.hears_notes ? task.notes.filter((text) => !own.has(text)) : [];
  const count = news.length + task.own_notes.length;
  if (!count) return null;
  const whose = task.hears_notes ? "for the agent's next prompt" : "that no agent has been told";
  const row = ([number, text], at) => {
    const one = (label, run) =>
      button(label, run, { style: "link", name: `${label} note ${at + 1}` });
    const buttons = [
      one("Edit", () => edit(task, number, text)),
      one("Withdraw", () => withdraw(task, number)),
    ];
    return h(
      "li",
      prose(text),
      buttons.map((each) => ["  ", each]),
    );
  };
  return h(
    "details.notes",
    { open, ontoggle: (event) => (open = event.target.open) },
    h("summary", { "data-focus": "notes" }, `${counted(count, "note")} ${whose}`),
    h(
      "ul",
      news.map((text) => h("li", prose(text))),
      task.own_notes.map(row),
    ),
    delivery(task),
  );
}
