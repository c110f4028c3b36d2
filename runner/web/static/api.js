// Talking to the server. Addresses are relative, and so carry the token.

class Refusal extends Error {
  constructor({ message, ...facts }) {
    super(message);
    Object.assign(this, facts);
  }
}

/** An answer may redraw the page, so it waits while the user holds a control down. */
export const call = (name, fields) => post(name, fields).finally(released);

let saving = Promise.resolve();

/** Save a preference or a mark. These must reach the server in order. */
export function save(name, fields) {
  const saved = saving.then(() => post(name, fields));
  saving = saved.catch(() => {});
  return saved;
}

async function post(name, fields = {}) {
  const response = await fetch(`api/${name}`, {
    method: "POST",
    headers: { "content-type": "application/json" },
    body: JSON.stringify(fields),
  }).catch(() => null);
  if (!response || response.status === 403) {
    throw new Refusal({ kind: "offline", message: "the server does not answer" });
  }
  const answer = await response.json();
  if (!response.ok) throw new Refusal(answer.error);
  return answer;
}

// A click is lost if its control is replaced or moved between the press and the release.
let press = null;

function beginPress({ target }) {
  if (target.closest("a, button, input[type=checkbox], label, summary")) {
    press ??= Promise.withResolvers();
  }
}

function endPress() {
  // The click follows the release, and must come first.
  if (press) setTimeout(press.resolve);
  press = null;
}

addEventListener("pointerdown", (event) => event.button === 0 && beginPress(event));
addEventListener("keydown", (event) => event.key === " " && beginPress(event));
addEventListener("keyup", (event) => event.key === " " && endPress());
for (const type of ["pointerup", "pointercancel", "contextmenu", "blur"]) {
  addEventListener(type, endPress);
}

/** Resolves once no control is held down. */
async function released() {
  while (press) await press.promise;
}
