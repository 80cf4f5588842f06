"""A stand-in for Google's Gemini API, enough for the real Gemini CLI."""

import json
from typing import Any

from .messages_api import FINAL_TEXT
from .origins import Request, Response


class GeminiApi:
    """A handler that plays the same model as `MessagesApi`."""

    def __init__(self, *commands: str) -> None:
        self.commands = commands
        self.calls: list[Request] = []
        self.results: list[str] = []

    def __call__(self, request: Request) -> Response:
        if not request.path.endswith(":streamGenerateContent"):
            return Response.json({"error": {"code": 404, "message": "not found"}}, 404)
        self.calls.append(request)
        self.results = [json.dumps(part["functionResponse"]["response"])
                        for turn in request.json()["contents"] for part in turn["parts"]
                        if "functionResponse" in part]
        part: dict[str, Any] = {"text": FINAL_TEXT}
        if (step := len(self.results)) < len(self.commands):
            part = {"functionCall": {"name": "run_shell_command",
                                     "args": {"command": self.commands[step]}}}
        reply = {"candidates": [{"content": {"role": "model", "parts": [part]},
                                 "finishReason": "STOP"}]}
        return Response(f"data: {json.dumps(reply)}\n\n".encode(),
                        headers={"Content-Type": "text/event-stream"})
