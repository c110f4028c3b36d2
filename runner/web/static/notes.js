// Asking the agent for changes.

import { call } from "./api.js";
import { ask, toast } from "./dialogs.js";
import { h, prose } from "./dom.js";
import { refresh } from "./live.js";
import { command } from "./parts.js";
import { capital, counted } from "./wording.js";

// Agents shorten a long message from a hook, so a note's length is limited.
const LONGEST_NOTE = 7000;
let open = false;

function resuming(task) {
  const resume = task.turns.findLast((turn) => turn.resume)?.resume;
  if (task.running)
    return h("p.dim", "The agent is running, and hears this with your next prompt.");
  if (resume) return [h("p.dim", "To resume the agent:"), command(resume)];
  const text =
    "This task has no session to resume. An agent with hooks hears this when you start one:";
  return [h("p.dim", text), command(`task run ${task.task} -- AGENT`)];
}

/** On the whole task, or with `path` on a file and perhaps one of its lines. */
export async function askForChanges(task, { path, line, removed, text } = {}) {
  const note = h("textarea", {
    required: true,
    rows: 5,
    maxlength: LONGEST_NOTE,
    "aria-label": "Note",
    placeholder: "What should change?",
  });
  const number = path && h("input", { type: "number", min: 1, value: line, placeholder: "any" });
  note.onkeydown = (event) => {
    if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) note.form.requestSubmit();
  };
  const submit = () => {
    if (!note.value.trim()) throw new Error("the note is empty");
    const at = number?.value ? `, ${removed ? "removed " : ""}line ${number.value}` : "";
    // The note keeps its lines, but a file's name must not add any.
    const place = path ? ` in ${path.replace(/[\p{Cc}\u2028\u2029]/gu, " ")}${at}` : "";
    return call("tell", {
      task: task.task,
      note: `the user asked for changes${place}: ${note.value.trim()}`,
    });
  };
  const body = [
    text && h("pre", prose(text)),
    note,
    number && h("label", "Line", number),
    resuming(task),
  ];
  if (
    await ask(`Ask for changes${path ? ` in ${path}` : ""}`, body, { yes: "Queue note", submit })
  ) {
    open = true;
    await refresh();
    toast("Queued for the agent's next prompt");
  }
}

export function queuedNotes(task) {
  if (!task.notes.length) return null;
  const summary = `${counted(task.notes.length, "note")} for the agent's next prompt`;
  return h(
    "details.notes",
    { open, ontoggle: (event) => (open = event.target.open) },
    h("summary", { "data-focus": "notes" }, summary),
    h(
      "ul",
      task.notes.map((note) => h("li", prose(capital(note)))),
    ),
    resuming(task),
  );
}
