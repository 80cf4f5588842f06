"""The real Gemini CLI, opencode and pi do with the user's set-up inside what they do outside."""

import contextlib
import json
from pathlib import Path

import pytest

from harness import Response, World, conda, machine, npm
from harness.gemini_api import GeminiApi
from harness.messages_api import FAKE_KEY, FINAL_TEXT, MessagesApi

LIB = Path("/usr/local/lib")
MODULES = LIB / "agents/node_modules"
INSTRUCTION = "Always answer in rhyme."
VETO = "The user forbids rm."
GEMINI_KEY = "AIzaSyFk3x9QmT2vLp8RwZ5nYc7HdB4sJg6UeA1"

HOMES = {
    "gemini": {
        ".gemini/GEMINI.md": "@./style.md\n",
        ".gemini/style.md": INSTRUCTION,
        ".gemini/settings.json": json.dumps({
            "security": {"auth": {"selectedType": "gemini-api-key"}},
            "privacy": {"usageStatisticsEnabled": False},
            "hooks": {"BeforeTool": [{"matcher": "run_shell_command", "hooks": [
                {"type": "command", "command": "$HOME/guards/no-rm.sh"}]}]}}),
        "guards/no-rm.sh": f"#!/bin/sh\nif grep -q 'rm -rf'; then echo {VETO} >&2; exit 2; fi\n"},
    "opencode": {
        ".config/opencode/opencode.json": json.dumps({
            "model": "anthropic/claude-sonnet-4-5", "instructions": ["~/notes/style.md"]}),
        "notes/style.md": INSTRUCTION,
        ".config/opencode/plugins/no-rm.js": f"""export const NoRm = async () => ({{
            "tool.execute.before": async (_, call) => {{
                if (call.args.command?.includes("rm -rf")) throw new Error("{VETO}");
            }}}});"""},
    "pi": {
        ".pi/agent/AGENTS.md": INSTRUCTION,
        ".pi/agent/settings.json": json.dumps({
            "defaultProvider": "anthropic", "extensions": ["~/guards/no-rm.ts"]}),
        "guards/no-rm.ts": f"""export default pi => pi.on("tool_call", async event => {{
            if (event.input.command?.includes("rm -rf")) return {{block: true, reason: "{VETO}"}};
        }});"""},
}
ARGUMENTS = {"gemini": ["--yolo", "--skip-trust", "--model", "gemini-2.5-flash", "-p"],
             "opencode": ["run"], "pi": ["-p"]}


@pytest.fixture
def world():
    shared = {LIB / "nodejs": conda.install(conda.CURRENT_NODE).parents[1],
              MODULES: npm.install(npm.AGENTS)}
    with contextlib.closing(World(shared)) as made:
        (machine.PROGRAMS / "node").unlink(missing_ok=True)
        (machine.PROGRAMS / "node").symlink_to(LIB / "nodejs/bin/node")
        for agent in HOMES:
            (machine.PROGRAMS / agent).symlink_to(MODULES / ".bin" / agent)
        made.env |= {"NODE_EXTRA_CA_CERTS": str(machine.BUNDLE), "GEMINI_API_KEY": GEMINI_KEY,
                     "ANTHROPIC_API_KEY": FAKE_KEY, "OPENSSL_CONF": "/dev/null"}
        yield made


@pytest.mark.release_only
@pytest.mark.parametrize("agent", HOMES)
def test_a_veto_and_the_instructions_hold_inside_as_outside(world, agent):
    for name, text in HOMES[agent].items():
        world.write(world.home / name, text, 0o755)
    data = world.write("data/file", "precious")
    model, host, header, key = (
        (GeminiApi, "generativelanguage.googleapis.com", "x-goog-api-key", GEMINI_KEY)
        if agent == "gemini" else (MessagesApi, "api.anthropic.com", "x-api-key", FAKE_KEY))
    origin = world.https(host)
    # opencode asks for its plugin library, and would retry a failed connection for a minute.
    world.https("registry.npmjs.org", lambda _: Response("", 404))

    for prefix in [], ["devbox", "run", "--proxy"]:
        api = origin.handler = model("rm -rf data", "cat data/file; env")
        result = world.run(*prefix, agent, *ARGUMENTS[agent], "tidy up", check=True)

        vetoed, shown = api.results
        prompt = max((call.body for call in api.calls), key=len).decode()
        assert VETO in vetoed and "precious" in shown and data.exists()
        assert FINAL_TEXT in result.stdout and INSTRUCTION in prompt
        assert {call.headers[header] for call in api.calls} == {key}
        assert ("devbox allow" in prompt) == bool(prefix)
    assert key not in shown
