// Talking to the server. Addresses are relative, and so carry the token.

export class Refusal extends Error {
  constructor({ kind, message, hint }) {
    super(message);
    Object.assign(this, { kind, hint });
  }
}

export async function call(name, fields = {}) {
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
