"""A stand-in for OpenAI's Responses API, enough for the real Codex client."""

import json
from typing import Any

from .messages_api import FINAL_TEXT
from .origins import Request, Response


class ResponsesApi:
    """A handler whose model runs `commands`, one for each turn, and then says FINAL_TEXT.

    `results` gets what each printed, and `calls` every request for a response.
    """

    def __init__(self, *commands: str) -> None:
        self.commands = commands
        self.calls: list[Request] = []
        self.results: list[str] = []

    def __call__(self, request: Request) -> Response:
        if request.method != "POST" or not request.path.endswith("/responses"):
            # This status has Codex give up WebSocket at once.
            return Response.json({}, 426 if "upgrade" in request.headers else 404)
        self.calls.append(request)
        self.results = [str(item["output"]) for item in request.json()["input"]
                        if item.get("type") == "function_call_output"]
        step = len(self.results)
        item: dict[str, Any] = {"type": "message", "role": "assistant", "id": "message",
                                "content": [{"type": "output_text", "text": FINAL_TEXT}]}
        if step < len(self.commands):
            item = {"type": "function_call", "call_id": f"call_{step}", "name": "exec_command",
                    "arguments": json.dumps({"cmd": self.commands[step]})}
        events: list[dict[str, Any]] = [
            {"type": "response.created", "response": {"id": "response"}},
            {"type": "response.output_item.done", "item": item},
            {"type": "response.completed", "response": {"id": "response"}}]
        return Response("".join(f"event: {e['type']}\ndata: {json.dumps(e)}\n\n" for e in events),
                        headers={"Content-Type": "text/event-stream"})
