// The keyboard.

import { ask } from "./dialogs.js";
import { h } from "./dom.js";
import { preferences } from "./preferences.js";

export const MOD = /Mac|iP/.test(navigator.platform) ? "⌘" : "Ctrl";

const KEYS = {
  "Mod+Shift+Enter": ["Commit what is ticked, or all", (page) => page.press?.("commit")],
  "Mod+Shift+Backspace": [
    "Discard what is ticked, or roll back",
    (page) => page.press?.("rollback"),
  ],
  "Mod+Shift+U": ["Undo the newest turn or checkpoint", (page) => page.press?.("undo")],
  j: ["Next file", (page) => page.review?.move(true)],
  k: ["Previous file", (page) => page.review?.move(false)],
  o: ["Open or close the file", (page) => page.review?.current?.open()],
  x: ["Tick the file", (page) => page.review?.current?.tick()],
  r: ["Mark the file reviewed", (page) => page.review?.current?.review()],
  n: [
    "Ask for changes in the file, or the task",
    (page) => (page.review?.current?.note ?? (() => page.press?.("note")))(),
  ],
  e: ["Expand or collapse all", (page) => page.review?.expandAll(!preferences.expanded)],
  "/": ["Filter files", (page) => page.review?.focusFilter()],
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
