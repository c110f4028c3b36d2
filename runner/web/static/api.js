// Talking to the server. Addresses are relative, and so carry the token.

import { released } from "./pressing.js";

class Refusal extends Error {
  constructor({ kind, message, hint }) {
    super(message);
    Object.assign(this, { kind, hint });
  }
}

/** An answer may redraw the page, so it waits while the user holds a control down. */
export const call = (name, fields) => post(name, fields).finally(released);

let saving = Promise.resolve();

/** For choices, which must reach the server in the order in which they were made. */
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
