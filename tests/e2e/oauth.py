"""A token endpoint whose refresh tokens work once, and the API that takes its access tokens."""

import json
import secrets
import threading
import time
from collections.abc import Callable
from typing import Any
from urllib.parse import parse_qsl

from harness import Response, World
from harness.origins import Handler, Request


class Accounts:
    """The handler for the token endpoint. A refresh voids the tokens that it replaces."""

    def __init__(self, shape: Callable[[str], str] = lambda text: "sk-ant-oat01-" + text) -> None:
        self._shape = shape
        self._lock = threading.Lock()
        self.issued: list[str] = []
        self.grants: list[dict[str, Any]] = []
        self.rejected = 0
        self.before_reply: Callable[[], object] = lambda: None
        self.extra: Callable[[], dict[str, object]] = dict  # More members of each reply.
        self._issue()

    def _issue(self) -> None:
        self.access = self._shape(secrets.token_urlsafe(70))
        self.refresh = "sk-ant-ort01-" + secrets.token_urlsafe(70)
        self.issued += [self.access, self.refresh]

    def __call__(self, request: Request) -> Response:
        if not request.path.endswith("/token"):
            return Response.json({}, 404)
        is_json = "json" in request.headers["content-type"]
        grant = request.json() if is_json else dict(parse_qsl(request.body.decode()))
        with self._lock:
            self.grants.append(grant)
            if grant.get("refresh_token") != self.refresh and grant.get("code") != "good-code":
                self.rejected += 1
                return Response.json({"error": "invalid_grant"}, 400)
            self._issue()
            reply = {"access_token": self.access, "refresh_token": self.refresh,
                     "expires_in": 28800, "scope": "user:inference user:profile", **self.extra()}
        self.before_reply()
        return Response.json(reply)

    def guarding(self, handler: Handler) -> Handler:
        def check(request: Request) -> Response:
            if request.headers.get("authorization") == f"Bearer {self.access}":
                return handler(request)
            error = {"type": "authentication_error", "message": "OAuth token has expired"}
            return Response.json({"type": "error", "error": error}, 401)
        return check

    def claude_file(self, seconds_left: float, **more: object) -> str:
        return json.dumps({"claudeAiOauth": {
            "accessToken": self.access, "refreshToken": self.refresh,
            "expiresAt": int((time.time() + seconds_left) * 1000),
            "scopes": ["user:inference", "user:profile"], "subscriptionType": "max"}, **more})


def assert_kept_out(world: World, values: list[str], *texts: str) -> None:
    """devbox's state holds the private homes and the logs."""
    state = world.home / ".local/state/devbox"
    stored = [path.read_bytes() for path in state.rglob("*") if path.is_file()]
    for value in values:
        assert not any(value[-24:] in text for text in texts)
        assert not any(value[-24:].encode() in content for content in stored)
