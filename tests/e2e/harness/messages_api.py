"""A stand-in for Anthropic's Messages API, enough for the real Claude Code client."""

import json
from collections.abc import Iterator
from typing import Any

from .origins import Request, Response

FAKE_KEY = "sk-ant-api03-" + "fake" * 23 + "xAA"
FINAL_TEXT = "All steps are done."

Json = dict[str, Any]


class MessagesApi:
    """A handler for `world.https("api.anthropic.com", ...)`.

    The model that it plays runs `commands` with the Bash tool, one for each turn, and then says
    FINAL_TEXT. `results` gets what each printed, and `calls` every request for a message.
    """

    def __init__(self, *commands: str) -> None:
        self.commands = commands
        self.calls: list[Request] = []
        self._results: dict[str, str] = {}
        self._shell = ""

    @property
    def results(self) -> list[str]:
        return list(self._results.values())

    def __call__(self, request: Request) -> Response:
        if (request.method, request.path) != ("POST", "/v1/messages"):
            error = {"type": "not_found_error", "message": "not found"}
            return Response.json({"type": "error", "error": error}, 404)
        self.calls.append(request)
        body = request.json()
        events = _stream(f"msg_{len(self.calls)}", body["model"], self._next_block(body))
        return Response((f"event: {e['type']}\ndata: {json.dumps(e)}\n\n".encode() for e in events),
                        headers={"Content-Type": "text/event-stream"})

    def _next_block(self, body: Json) -> Json:
        # A request that goes on with a conversation need not list the tools again.
        is_main = False
        for tool in body.get("tools", []):
            if tool["name"].lower() == "bash":
                self._shell, is_main = tool["name"], True
        for message in body["messages"]:
            for block in message["content"] if isinstance(message["content"], list) else []:
                if block["type"] == "tool_result":
                    self._results[block["tool_use_id"]] = _text(block["content"])
                    is_main = is_main or "tools" not in body
        step = len(self._results)
        if is_main and step < len(self.commands):
            return {"type": "tool_use", "id": f"toolu_{step}", "name": self._shell,
                    "input": {"command": self.commands[step]}}
        return {"type": "text", "text": FINAL_TEXT}


def _text(content: str | list[Json]) -> str:
    return content if isinstance(content, str) else "".join(p.get("text", "") for p in content)


def _stream(identifier: str, model: str, block: Json) -> Iterator[Json]:
    if block["type"] == "tool_use":
        start: Json = {**block, "input": {}}
        delta = {"type": "input_json_delta", "partial_json": json.dumps(block["input"])}
        reason = "tool_use"
    else:
        start = {**block, "text": ""}
        delta = {"type": "text_delta", "text": block["text"]}
        reason = "end_turn"
    usage = {"input_tokens": 12, "output_tokens": 7}
    yield {"type": "message_start", "message": {
        "id": identifier, "type": "message", "role": "assistant", "model": model, "content": [],
        "stop_reason": None, "stop_sequence": None, "usage": usage}}
    yield {"type": "content_block_start", "index": 0, "content_block": start}
    yield {"type": "content_block_delta", "index": 0, "delta": delta}
    yield {"type": "content_block_stop", "index": 0}
    yield {"type": "message_delta", "delta": {"stop_reason": reason, "stop_sequence": None},
           "usage": usage}
    yield {"type": "message_stop"}
