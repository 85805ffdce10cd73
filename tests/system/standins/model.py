# SPDX-License-Identifier: LGPL-2.1-or-later
"""model.py LOG: a stand-in for the APIs of Anthropic, OpenAI and Google. It is a script, no model.

It answers "Heard" and every word of the conversation that starts with "marker-". If the last
"RUN<command>>" has no result yet, it calls the agent's shell tool instead. Each call's path, key
and model go to LOG. It serves HTTP on port 8080 and HTTPS on 8443.

Through OpenAI's APIs, without streaming, it follows a "script-HEX" of the conversation: a JSON list
of tools and their arguments. It calls one in each turn, and then answers with their results.
"""

import http.server
import json
import re
import ssl
import sys
import threading

KEYS = "/var/lib/standins"


def decide(conversation):
    """The answer's text, and the command to run instead, if any."""
    said = json.dumps(conversation)
    heard = "Heard " + " ".join(dict.fromkeys(re.findall(r"marker-\w+", said)))
    asked = list(re.finditer(r"RUN<(.*?)>>", said))
    if not asked or re.search('"(tool_result|[a-z_]+_call_output)"', said[asked[-1].end():]):
        return heard, None
    return heard, json.loads(f'"{asked[-1][1]}"')


def anthropic(request):
    text, command = decide(request["messages"])
    if command and any(tool["name"] == "Bash" for tool in request.get("tools", [])):
        block = {"type": "tool_use", "id": f"toolu_{len(request['messages'])}", "name": "Bash",
                 "input": {}}
        delta = {"type": "input_json_delta", "partial_json": json.dumps({"command": command})}
    else:
        block, delta = {"type": "text", "text": ""}, {"type": "text_delta", "text": text}
    usage = {"input_tokens": 1, "output_tokens": 1}
    reason = "end_turn" if block["type"] == "text" else "tool_use"
    return [
        {"type": "message_start", "message": {
            "id": f"msg_{len(request['messages'])}", "type": "message", "role": "assistant",
            "model": request["model"], "content": [], "usage": usage}},
        {"type": "content_block_start", "index": 0, "content_block": block},
        {"type": "content_block_delta", "index": 0, "delta": delta},
        {"type": "content_block_stop", "index": 0},
        {"type": "message_delta", "delta": {"stop_reason": reason}, "usage": usage},
        {"type": "message_stop"}]


def openai_responses(request):
    text, command = decide(request["input"])
    number = len(request["input"])
    if command:
        item = {"type": "function_call", "call_id": f"call_{number}", "name": "exec_command",
                "arguments": json.dumps({"cmd": command, "yield_time_ms": 30000})}
    else:
        item = {"type": "message", "role": "assistant", "id": f"msg_{number}",
                "content": [{"type": "output_text", "text": text}]}
    usage = {"input_tokens": 1, "output_tokens": 1, "total_tokens": 2}
    return [{"type": "response.created", "response": {"id": f"resp_{number}"}},
            {"type": "response.output_item.done", "output_index": 0, "item": item},
            {"type": "response.completed", "response": {"id": f"resp_{number}", "usage": usage}}]


def openai_chat(request):
    chunk = {"id": "chat", "object": "chat.completion.chunk", "created": 0,
             "model": request["model"]}
    said = {"role": "assistant", "content": decide(request["messages"])[0]}
    return [{**chunk, "choices": [{"index": 0, "delta": said, "finish_reason": None}]},
            {**chunk, "choices": [{"index": 0, "delta": {}, "finish_reason": "stop"}]}, "[DONE]"]


def google(request):
    content = {"role": "model", "parts": [{"text": decide(request["contents"])[0]}]}
    return [{"candidates": [{"content": content, "finishReason": "STOP"}]}]


APIS = {"/messages": anthropic, "/responses": openai_responses, "/chat/completions": openai_chat,
        ":streamGenerateContent": google}


def follow_script(conversation, results):
    """The next tool and its arguments; or at the end None and the answer."""
    calls = json.loads(bytes.fromhex(re.search(r"script-(\w+)", json.dumps(conversation))[1]))
    if len(results) < len(calls):
        return calls[len(results)]
    texts = [result if isinstance(result, str) else "".join(part["text"] for part in result)
             for result in results]
    return None, json.dumps(texts)


def scripted_responses(request):
    items = request["input"]
    tool, value = follow_script(
        items, [item["output"] for item in items if item.get("type", "").endswith("_call_output")])
    call = {"name": tool, "call_id": f"call_{len(items)}"}
    if tool is None:
        item = {"type": "message", "role": "assistant",
                "content": [{"type": "output_text", "text": value, "annotations": []}]}
    elif isinstance(value, str):
        item = {"type": "custom_tool_call", "input": value, **call}
    else:
        item = {"type": "function_call", "arguments": json.dumps(value), **call}
    return {"id": f"resp_{len(items)}", "object": "response", "created_at": 0,
            "model": request["model"], "status": "completed",
            "output": [{"id": f"item_{len(items)}", "status": "completed", **item}]}


def scripted_chat(request):
    messages = request["messages"]
    tool, value = follow_script(
        messages, [message["content"] for message in messages if message["role"] == "tool"])
    said = {"content": value} if tool is None else {"content": None, "tool_calls": [
        {"id": f"call_{len(messages)}", "type": "function",
         "function": {"name": tool, "arguments": json.dumps(value)}}]}
    return {"id": f"chat_{len(messages)}", "object": "chat.completion", "created": 0,
            "model": request["model"],
            "choices": [{"index": 0, "message": {"role": "assistant", **said},
                         "finish_reason": "tool_calls" if tool else "stop"}]}


SCRIPTED = {openai_responses: scripted_responses, openai_chat: scripted_chat}


class Handler(http.server.BaseHTTPRequestHandler):
    timeout = 600

    def do_GET(self):
        # 426 is how a server tells Codex that it has no WebSockets.
        self.send_error(426 if self.headers["Upgrade"] else 404)

    def read_body(self):
        if self.headers["Transfer-Encoding"] != "chunked":
            return self.rfile.read(int(self.headers["Content-Length"] or 0))
        body = b""
        while size := int(self.rfile.readline(), 16):
            body += self.rfile.read(size + 2)[:-2]
        return body

    def do_POST(self):
        body = self.read_body()
        path = self.path.partition("?")[0]
        api = next((api for ending, api in APIS.items() if path.endswith(ending)), None)
        if api is None:
            return self.send_error(404)
        request = json.loads(body)
        keys = [self.headers[name] for name in ("X-Api-Key", "X-Goog-Api-Key", "Authorization")]
        with open(sys.argv[1], "a") as log:
            print(json.dumps({"path": path, "keys": [key for key in keys if key],
                              "model": request.get("model")}), file=log)
        self.send_response(200)
        if api in SCRIPTED and not request.get("stream"):
            self.send_header("Content-Type", "application/json")
            self.end_headers()
            return self.wfile.write(json.dumps(SCRIPTED[api](request)).encode())
        self.send_header("Content-Type", "text/event-stream")
        self.end_headers()
        for event in api(request):
            if "type" in event:
                self.wfile.write(f"event: {event['type']}\n".encode())
            data = event if isinstance(event, str) else json.dumps(event)
            self.wfile.write(f"data: {data}\n\n".encode())

    def log_message(self, *arguments):
        pass


def main():
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(f"{KEYS}/server.crt", f"{KEYS}/server.key")
    plain = http.server.ThreadingHTTPServer(("203.0.113.10", 8080), Handler)
    secure = http.server.ThreadingHTTPServer(("203.0.113.10", 8443), Handler)
    secure.socket = context.wrap_socket(secure.socket, server_side=True,
                                        do_handshake_on_connect=False)
    threading.Thread(target=plain.serve_forever, daemon=True).start()
    print("ready", flush=True)
    secure.serve_forever()


if __name__ == "__main__":
    main()
