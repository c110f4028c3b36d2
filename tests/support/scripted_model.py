"""A model server that follows a script, for as long as a command runs.

Usage: scripted_model.py PORT SCRIPT RECEIVED COMMAND...

SCRIPT is a JSON list of ["edit", PATH, OLD, NEW], ["shell", COMMAND] and ["say", TEXT].
For Codex, ["together", COMMAND...] makes several calls in one answer.
The requests are appended to the file RECEIVED, and their keys to RECEIVED.keys.
If there is a file RECEIVED.pem, with a certificate and its key, the server speaks TLS.
"""

import json
import os
import socket
import ssl
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

# The tokens that every answer reports. Those from the cache are among those sent.
SENT, CACHED, WRITTEN = 900, 200, 100


def anthropic_moves(action, tools):
    """The tool calls for one action: Claude Code's if those are offered, else opencode's."""
    if action[0] == "shell":
        name = "Bash" if "Bash" in tools else "bash"
        return [(name, {"command": action[1], "description": "a command"})]
    path, old, new = action[1:]
    if "Edit" in tools:
        edit = {"file_path": path, "old_string": old, "new_string": new}
        return [("Read", {"file_path": path}), ("Edit", edit)]
    edit = {"filePath": path, "oldString": old, "newString": new}
    return [("read", {"filePath": path}), ("edit", edit)]


def anthropic_events(name, value, call):
    if name == "say":
        block, delta = {"type": "text", "text": ""}, {"type": "text_delta", "text": value}
    else:
        block = {"type": "tool_use", "id": f"toolu_{call}", "name": name, "input": {}}
        delta = {"type": "input_json_delta", "partial_json": json.dumps(value)}
    usage = {"input_tokens": SENT - CACHED, "cache_read_input_tokens": CACHED}
    first, usage = usage | {"output_tokens": 1}, usage | {"output_tokens": WRITTEN}
    message = {"id": f"msg_{call}", "type": "message", "role": "assistant", "model": "scripted"}
    stop = {"stop_reason": "end_turn" if name == "say" else "tool_use"}
    return [
        {"type": "message_start", "message": message | {"content": [], "usage": first}},
        {"type": "content_block_start", "index": 0, "content_block": block},
        {"type": "content_block_delta", "index": 0, "delta": delta},
        {"type": "content_block_stop", "index": 0},
        {"type": "message_delta", "delta": stop, "usage": usage},
        {"type": "message_stop"},
    ]


def codex_moves(action, tools):
    if action[0] == "shell":
        return [("exec_command", {"cmd": action[1]})]
    if action[0] == "together":
        return [("together", [("exec_command", {"cmd": command}) for command in action[1:]])]
    path, old, new = action[1:]
    patch = f"*** Begin Patch\n*** Update File: {path}\n@@\n-{old}\n+{new}\n*** End Patch\n"
    return [("apply_patch", patch)]


def codex_events(name, value, call):
    if name == "together":
        first, *items, last = codex_events(*value[0], call)
        items += [codex_events(*move, f"{call}{at}")[1] for at, move in enumerate(value[1:])]
        return [first, *items, last]
    if name == "say":
        content = [{"type": "output_text", "text": value}]
        item = {"type": "message", "role": "assistant", "content": content}
    elif name == "apply_patch":
        item = {"type": "custom_tool_call", "call_id": call, "name": name, "input": value}
    else:
        arguments = json.dumps(value)
        item = {"type": "function_call", "call_id": call, "name": name, "arguments": arguments}
    usage = {"input_tokens": SENT, "output_tokens": WRITTEN, "total_tokens": SENT + WRITTEN}
    details = {"input_tokens_details": {"cached_tokens": CACHED}}
    return [
        {"type": "response.created", "response": {"id": call}},
        {"type": "response.output_item.done", "item": item},
        {"type": "response.completed", "response": {"id": call, "usage": usage | details}},
    ]


def gemini_moves(action, tools):
    if action[0] == "shell":
        return [("run_shell_command", {"command": action[1]})]
    edit = dict(zip(("file_path", "old_string", "new_string"), action[1:], strict=True))
    return [("replace", edit | {"instruction": "make the edit"})]


def gemini_events(name, value, call):
    part = {"text": value} if name == "say" else {"functionCall": {"name": name, "args": value}}
    usage = {"promptTokenCount": SENT, "cachedContentTokenCount": CACHED}
    usage |= {"candidatesTokenCount": WRITTEN, "totalTokenCount": SENT + WRITTEN}
    answer = {"content": {"role": "model", "parts": [part]}, "finishReason": "STOP"}
    return [{"candidates": [answer], "usageMetadata": usage}]


def aider_answer(script):
    """aider has no tools: it finds the edits in the text of one answer."""
    blocks = [
        f"{os.path.basename(path)}\n```\n{'<' * 7} SEARCH\n{old}\n{'=' * 7}\n{new}\n"
        f"{'>' * 7} REPLACE\n```\n"
        for path, old, new in (action[1:] for action in script if action[0] == "edit")
    ]
    message = {"role": "assistant", "content": "".join(blocks) or "Nothing to do."}
    usage = {"prompt_tokens": SENT, "completion_tokens": WRITTEN, "total_tokens": SENT + WRITTEN}
    choice = {"index": 0, "message": message, "finish_reason": "stop"}
    return {"id": "chat", "choices": [choice], "usage": usage}


KEY_HEADERS = ("Authorization", "x-api-key", "x-goog-api-key")
DIALECTS = {
    "/messages": (anthropic_moves, anthropic_events),
    "/responses": (codex_moves, codex_events),
    ":streamGenerateContent": (gemini_moves, gemini_events),
}


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        with open(self.server.received, "ab") as file:
            file.write(body + b"\n")
        with open(f"{self.server.received}.keys", "a") as file:
            print(*filter(None, map(self.headers.get, KEY_HEADERS)), file=file)
        route = self.path.partition("?")[0]
        if route.endswith("/chat/completions"):
            return self.answer("application/json", json.dumps(aider_answer(self.server.script)))
        for ending, (moves, events) in DIALECTS.items():
            if route.endswith(ending):
                request = json.loads(body)
                # Codex asks for a title with a tool, but in a format of its own.
                on_the_side = "format" in request.get("text", ())
                move = self.next_move(moves, None if on_the_side else request.get("tools"))
                lines = (
                    (f"event: {event['type']}\n" if "type" in event else "")
                    + f"data: {json.dumps(event)}\n\n"
                    for event in events(*move, os.urandom(8).hex())
                )
                return self.answer("text/event-stream", "".join(lines))
        return self.send_error(404)

    def next_move(self, moves, tools):
        script, pending = self.server.script, self.server.pending
        # A request without tools is on the side, such as one for a title.
        if tools and script and not pending:
            action = script.pop(0)
            names = {tool.get("name") for tool in tools}
            pending += [action] if action[0] == "say" else moves(action, names)
        return pending.pop(0) if tools and pending else ("say", "Nothing more.")

    def answer(self, kind, text):
        self.send_response(200)
        self.send_header("Content-Type", kind)
        self.send_header("Content-Length", str(len(text.encode())))
        self.end_headers()
        self.wfile.write(text.encode())

    def log_message(self, *_):
        pass


def main(port, script, received, *command):
    if [name for _, name in socket.if_nameindex()] != ["lo"]:
        sys.exit("an agent is only started in a network namespace that has nothing but loopback")
    server = ThreadingHTTPServer(("127.0.0.1", int(port)), Handler)
    server.script, server.pending, server.received = json.loads(script), [], received
    if os.path.exists(f"{received}.pem"):
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(f"{received}.pem")
        server.socket = context.wrap_socket(server.socket, True, do_handshake_on_connect=False)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    return subprocess.call(command)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
