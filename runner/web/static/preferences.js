// Choices that outlast the page. The server keeps them.

import { save } from "./api.js";
import { showError } from "./dialogs.js";

export const preferences = { expanded: true, theme: "system" };

export function adopt(choices) {
  Object.assign(preferences, choices);
  document.documentElement.dataset.theme = document.getElementById("theme").value =
    preferences.theme;
}

export function prefer(choices) {
  adopt(choices);
  save("prefer", choices).catch(showError);
}
