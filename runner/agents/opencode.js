// Passes opencode's events to the hook client. CLIENT, its command line, is defined above.
import { spawnSync } from "node:child_process";

export const Cowtask = async ({ directory }) => {
  const subagents = new Set();
  const replies = new Map();
  const running = new Map();

  // It waits, because opencode does not wait for an event's handler before it exits.
  const send = (name, session, fields) => {
    try {
      const payload = { hook_event_name: name, session_id: session, cwd: directory, ...fields };
      const { stdout } = spawnSync("/bin/sh", ["-c", CLIENT], { input: JSON.stringify(payload) });
      return JSON.parse(stdout).hookSpecificOutput.additionalContext;
    } catch {
      return undefined;
    }
  };

  const finish = (session, id) => {
    const call = running.get(id);
    if (running.delete(id)) send("tool.execute.after", session, call);
  };

  send("loaded");
  return {
    "chat.message": async ({ sessionID }, { message, parts }) => {
      if (subagents.has(sessionID)) return;
      const typed = parts.filter((part) => part.type === "text" && !part.synthetic);
      const prompt = typed.map((part) => part.text).join("\n");
      const text = send("chat.message", sessionID, { prompt });
      if (!text) return;
      const id = `${parts.at(-1)?.id ?? `prt_${message.id}`}0`;
      parts.push({ id, sessionID, messageID: message.id, type: "text", text, synthetic: true });
    },
    "tool.execute.before": async ({ tool, sessionID, callID }, { args }) => {
      running.set(callID, { tool_name: tool, tool_use_id: callID, tool_input: args });
      send("tool.execute.before", sessionID, running.get(callID));
    },
    "tool.execute.after": async ({ sessionID, callID }) => finish(sessionID, callID),
    "experimental.text.complete": async ({ sessionID }, { text }) => {
      replies.set(sessionID, text);
    },
    event: async ({ event: { type, properties } }) => {
      const { info, part, sessionID } = properties ?? {};
      if (type === "session.created" && info.parentID) subagents.add(info.id);
      if (part?.type === "step-finish") {
        send("usage", part.sessionID, { id: part.id, tokens: part.tokens, cost: part.cost });
      }
      // A call that fails has no hook after it.
      if (part?.state?.status === "error") finish(part.sessionID, part.callID);
      if (type === "permission.asked" || type === "permission.replied") send(type, sessionID);
      if (type === "session.idle" && !subagents.has(sessionID)) {
        send(type, sessionID, { last_assistant_message: replies.get(sessionID) });
        replies.delete(sessionID);
      }
    },
  };
};
