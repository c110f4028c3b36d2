// The keyboard.

import { ask, toast } from "./dialogs.js";
import { h } from "./dom.js";
import { preferences } from "./preferences.js";

export const MOD = /Mac|iP/.test(navigator.platform) ? "⌘" : "Ctrl";

// If a key has nothing to act on, a message says so.
const onTask = (run) => (page) => {
  if (page?.task) return run(page);
  toast(page && !page.name ? "Open a task first." : "The task is not loaded yet.");
};
const onReview = (run) =>
  onTask(({ review }) => (review ? run(review) : toast("This key is for the Review tab.")));
const onFile = (action) =>
  onReview(({ current }) => (current ? current[action]() : toast("Go to a file first, with j.")));
const press = (name) => onTask((page) => page.press(name));

const KEYS = {
  "Mod+Shift+Enter": ["Commit what is ticked, or all", press("commit")],
  "Mod+Shift+Backspace": ["Discard what is ticked, or roll back", press("rollback")],
  "Mod+Shift+U": ["Undo the newest turn or checkpoint", press("undo")],
  j: ["Next file", onReview((review) => review.move(true))],
  k: ["Previous file", onReview((review) => review.move(false))],
  o: ["Open or close the file", onFile("open")],
  x: ["Tick the file", onFile("tick")],
  r: ["Mark the file reviewed", onFile("review")],
  n: [
    "Ask for changes in the file, or the task",
    onTask((page) => (page.review?.current ? page.review.current.note() : page.press("note"))),
  ],
  e: ["Expand or collapse all", onReview((review) => review.expandAll(!preferences.expanded))],
  "/": ["Filter files; Enter keeps the filter, Esc clears it", onReview((review) => review.focusFilter())],
  "?": ["Show these keys", showKeys],
};

export function showKeys() {
  const caps = (name) =>
    name
      .replace("Mod", MOD)
      .split("+")
      .map((key) => h("kbd", key));
  const rows = Object.entries(KEYS).map(([name, [text]]) => [h("dt", caps(name)), h("dd", text)]);
  ask("Keys", h("dl.keys", rows));
}

function nameOf({ key, ctrlKey, metaKey, shiftKey, altKey }) {
  if (altKey) return null;
  if (!ctrlKey && !metaKey) return key;
  return shiftKey ? `Mod+Shift+${key.length === 1 ? key.toUpperCase() : key}` : null;
}

export function listen(currentPage) {
  addEventListener("keydown", (event) => {
    const name = nameOf(event);
    const typing = event.target.matches("textarea, select, input:not([type=checkbox])");
    if (!Object.hasOwn(KEYS, name) || typing || document.querySelector("dialog")) return;
    event.preventDefault();
    if (!event.repeat || "jk".includes(name)) KEYS[name][1](currentPage());
  });
}
