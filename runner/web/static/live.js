// Keeping the page up to date: ask for the revision, and read again when it differs.

import { call } from "./api.js";

const PAUSE = 500;
let read, seen;
let queue = Promise.resolve();

/** Only one read runs at a time, so an older answer never replaces a newer one. */
export function refresh({ always = true } = {}) {
  queue = queue.then(async () => {
    let failure;
    try {
      const revision = await call("revision").catch((error) => void (failure = error));
      if (failure?.kind === "offline" || (revision === seen && !always)) return;
      seen = (await read()) ? revision : null;
    } catch (error) {
      reportError(error);
    } finally {
      document.getElementById("offline").hidden = failure?.kind !== "offline";
    }
  });
  return queue;
}

/** Resolves once the readings that have been asked for so far are drawn. */
export const readingsDone = () => queue;

/** `reader` resolves to whether it succeeded. If not, it is tried again. */
export async function follow(reader) {
  read = reader;
  // Settings and git can change unnoticed while the user is elsewhere.
  addEventListener("focus", () => refresh());
  for (let always = true; ; always = false) {
    const started = performance.now();
    if (always || !document.hidden) await refresh({ always });
    // A slow answer makes the next poll wait longer, which leaves the processor to the agent.
    const pause = Math.min(Math.max(PAUSE, 2 * (performance.now() - started)), 10 * PAUSE);
    await new Promise((resolve) => setTimeout(resolve, pause));
  }
}
