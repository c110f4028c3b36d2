// A click is lost if its control is replaced or moved between the press and the release.

let press = null;

function begin({ target }) {
  if (target.closest("a, button, input[type=checkbox], label, summary")) {
    press ??= Promise.withResolvers();
  }
}

function end() {
  // The click follows the release, and must come first.
  if (press) setTimeout(press.resolve);
  press = null;
}

addEventListener("pointerdown", (event) => event.button === 0 && begin(event));
addEventListener("keydown", (event) => event.key === " " && begin(event));
addEventListener("keyup", (event) => event.key === " " && end());
for (const type of ["pointerup", "pointercancel", "contextmenu", "blur"]) {
  addEventListener(type, end);
}

/** Resolves once no control is held down. */
export async function released() {
  while (press) await press.promise;
}
