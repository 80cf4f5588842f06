"""Rules for MCP tools, with the official SDK on both sides and with Claude Code."""

import contextlib
import gzip
import json
from pathlib import Path

import pytest

from apis import PROGRAMS, Server, case, send, world_with_apis
from harness import Response, wait_until
from harness.messages_api import FAKE_KEY, MessagesApi
from projects import inside, make_repository
from watching import Watch

HOST = "mcp.example.com"
URL = f"{HOST}/mcp"
LISTS = f"{URL} tool:list_*"
ACCEPT = ("Accept", "application/json, text/event-stream")
JUDGE = """#!/bin/sh
tee -a /tmp/questions | grep -q delete_issue && verdict=deny
echo "{\\"verdict\\": \\"${verdict:-allow}\\", \\"reason\\": \\"it said so\\"}"
"""


@pytest.fixture
def world():
    with contextlib.closing(world_with_apis()) as made:
        yield made


def client(*steps, negotiation="auto"):
    return ["node", PROGRAMS / "mcp_client.mjs", f"https://{URL}", negotiation, *steps]


def use(world, flags, *steps, **options):
    return json.loads(world.devbox("run", *flags, *client(*steps, **options), check=True).stdout)


def call(tool, number=1):
    return {"jsonrpc": "2.0", "id": number, "method": "tools/call",
            "params": {"name": tool, "arguments": {}}}


def post(body, *fields, url=URL, **options):
    return case(url, body, ACCEPT, *fields, **options)


@pytest.mark.parametrize("mode, negotiation", [
    ("json", "auto"), ("sse", "auto"), ("sse", "legacy"), ("session", "legacy")])
def test_the_sdk_sees_and_calls_only_the_allowed_tools(world, mode, negotiation):
    server = Server(world, "mcp_server.mjs", HOST, mode)

    seen = use(world, ["--allow", LISTS], "list_issues", "delete_issue", "file:///notes",
               negotiation=negotiation)

    assert seen["tools"] == ["list_issues", "list_labels"]
    assert seen["list_issues"] == "ran list_issues"
    assert f"No rule allows tool:delete_issue on {HOST}" in seen["delete_issue"]
    assert f"devbox allow '{URL} tool:delete_issue'" in seen["delete_issue"]
    assert f"devbox allow '{URL} mcp:resources/read'" in seen["file:///notes"]
    assert server.take() == ["tool:list_issues"]
    records = {record["operation"]: record for record in world.logs() if record["method"]}
    assert {name for name, record in records.items() if record["decision"] == "deny"} == {
        "tool:delete_issue", "mcp:resources/read"}
    assert records["tool:list_issues"]["rule"] == LISTS
    assert records["mcp:tools/list"]["detail"].endswith("tool:delete_issue tool:close_issue")


def test_a_deny_beats_every_allow(world):
    server = Server(world, "mcp_server.mjs", HOST, "sse")
    world.policy({"network": {"deny": [f"{HOST} tool:Delete_*"]}}, trust=False)
    seen = use(world, ["--net", "--allow", HOST, "--allow", f"{URL} tool:*"],
               "delete_issue", "close_issue", "file:///notes")
    assert "delete_issue" not in seen["tools"] and "denied by the rule" in seen["delete_issue"]
    assert server.take() == ["tool:close_issue", "mcp:resources/read"]


@pytest.mark.parametrize("flags", [("--allow", LISTS),
                                   ("--allow", HOST, "--deny", f"{URL} tool:delete_*")])
def test_no_spelling_that_the_sdk_takes_for_a_call_gets_past(world, flags):
    server = Server(world, "mcp_server.mjs", HOST, "json")
    plain = json.dumps(call("delete_issue"))
    working = [post(body) for body in [
        plain, "\ufeff" + plain, f"\r\n\t {plain}\n",
        plain.replace("delete_issue", r"\u0064elete\u005Fissue"),
        plain.replace("tools/call", r"tools\/call").replace('"name"', r'"n\u0061me"'),
        plain.replace('"name"', '"name": "list_issues", "name"'),
        plain.replace('"method"', '"method": "ping", "method"'),
        plain.replace('"params"', '"params": {"name": "list_issues"}, "params"'),
        plain.replace('"name"', '"Name": "list_issues", "name"'),
        plain.replace("{}", '{"name": "list_issues", "a": "\\ud800"}'),
        plain.encode().replace(b"{}", b'{"a": "\xff"}'),
        [{"jsonrpc": "2.0", "id": 2, "method": "ping"}, call("delete_issue")],
    ]] + [post(plain, url=url) for url in (f"{URL}/", f"{URL}/x", f"{HOST}//mcp", f"{HOST}/MCP",
                                           f"{HOST}/x/../mcp", f"{HOST}/%6dcp", f"{URL}.json")
          ] + [post(plain, kind="application/json; charset=utf-7"),
               post(plain, ("X-HTTP-Method-Override", "GET"))]
    send(world, working)
    assert server.take() == ["tool:delete_issue"] * len(working)

    for_other_servers = [
        post(gzip.compress(plain.encode()), ("Content-Encoding", "gzip")),
        post(plain.encode("utf-16")), post(plain + "\0"), post(plain + plain),
        post(call("delete_issue ")), post(plain, method="PUT"),
        post(call("list_issues"), ("Mcp-Name", "delete_issue")),
        post(plain, ("X-Original-URL", "/mcp"), url=f"{HOST}/other"),
        case(URL, b"", ("Connection", "Upgrade"), ("Upgrade", "websocket"), method="GET")]
    replies = send(world, working + for_other_servers, *flags)
    assert all(reason for _, reason, _ in replies), replies
    assert server.take() == []

    honest = json.dumps(call("list_issues")).encode()
    replies = send(world, [post(honest), post(gzip.compress(honest), ("Content-Encoding", "gzip")),
                           post([call("list_issues"), call("list_labels", 2)])], *flags)
    assert [status for status, _, _ in replies] == [200] * 3
    assert server.take() == ["tool:list_issues"] * 3 + ["tool:list_labels"]


def test_a_batch_is_refused_whole_with_an_error_for_each_request(world):
    origin = world.https(HOST)
    [(status, _, body)] = send(world, [post([call("list_issues", "a"), call("drop", 7)])],
                               "--allow", LISTS)
    assert status == 200 and [answer["id"] for answer in json.loads(body)] == ["a", 7]
    origin.assert_untouched()


def test_bodies_are_judged_over_http2_in_chunks_and_up_to_the_limit(world):
    origin = world.https(HOST)
    large = call("list_issues")
    for name, body in [("good", call("list_issues")), ("bad", call("drop"))]:
        world.write(name, json.dumps(body))
    for name, size in [("large", (8 << 20) - 200), ("huge", 8 << 20)]:
        large["params"]["arguments"] = {"text": "x" * size}
        world.write(name, json.dumps(large))
    world.write("bomb", gzip.compress(b" " * (64 << 20), 1))
    result = world.devbox("run", "--allow", LISTS, "sh", "-c", f"""
        try() {{ curl -so /dev/null -w '%header{{x-devbox-reason}},' https://{URL} --json "$@"; }}
        for flags in --http2 '--http1.1 -HTransfer-Encoding:chunked -HExpect:100-continue'; do
            for body in good bad large huge; do try @$body $flags; done
        done
        try @bomb -H Content-Encoding:gzip""", check=True)
    assert result.stdout == ",no_rule,,unreadable_operation," * 2 + "unreadable_operation,"
    assert [request.body for request in origin.requests] == [
        (world.project / name).read_bytes() for name in ("good", "large")] * 2


def test_no_tunnel_or_host_port_hides_requests_from_a_deny(world):
    origin = world.https(HOST)
    local = world.http("local.example", port=3000, address="127.0.0.1")
    world.devbox("run", "--allow", f"tcp://{HOST}:443", "--host-port", "3000",
                 "--deny", f"{URL} tool:drop", "--deny", "localhost:3000 tool:drop",
                 "sh", "-c", f"""
        curl --json '{json.dumps(call("drop"))}' https://{URL} http://localhost:3000/mcp""")
    origin.assert_untouched()
    local.assert_untouched()


def test_a_new_deny_stops_a_body_that_is_on_its_way(world):
    origin = world.https(HOST)
    body = json.dumps(call("delete_issue"))
    run = world.start("devbox", "run", "--allow", HOST, "sh", "-c", f"""
        (printf %s '{body[:20]}'; read go; printf %s '{body[20:]}') |
            curl -sS --http1.1 -X POST -T - -H Content-Type:application/json https://{URL}""")
    wait_until(lambda: origin.requests)
    world.devbox("deny", "--once", URL, "tool:delete_*", check=True)
    run.send("\n")
    run.wait()
    assert [(r["decision"], r["reason"]) for r in world.logs() if r["method"]] == [
        ("deny", "unreadable_operation")]
    assert not origin.requests[0].body


def test_the_log_names_calls_without_a_rule_and_suggest_and_replay_use_that(world):
    server = Server(world, "mcp_server.mjs", HOST, "session")
    use(world, ["--allow", HOST], "list_issues", "close_issue", negotiation="legacy")
    assert "tool:close_issue" in world.devbox("logs", check=True).stdout

    draft = world.write("draft.json", json.dumps({"network": {"allow": [LISTS]}}))
    [changed] = world.devbox("policy", "replay", draft, check=True).stdout.splitlines()
    assert changed.startswith("allow -> deny") and "tool:close_issue" in changed

    world.devbox("policy", "suggest", "--write", check=True)
    assert json.loads((world.project / ".devbox.json").read_text())["network"]["allow"] == [
        f"https://{URL} tool:close_issue", f"https://{URL} tool:list_issues"]
    server.take()
    result = world.devbox("run", *client("close_issue", "delete_issue", negotiation="legacy"))
    assert server.take() == ["tool:close_issue"]
    hint = f"devbox allow '{URL} tool:delete_issue'"
    assert hint in result.stderr
    world.devbox("report", "--output", "report.html", check=True)
    assert hint in (world.project / "report.html").read_text()


def test_allow_deny_and_check_take_operations(world):
    def check(*words):
        return world.devbox("policy", "check", *words)

    world.devbox("allow", f"https://{URL}", "Tool:list_*", "tool:get_*", check=True)
    assert check(URL, "tool:get_x", "tool:list_y").returncode == 0
    assert "tool:drop" in check(f"POST {URL} tool:get_x tool:drop").stdout
    assert "name one after it" in check("POST", URL).stderr
    world.devbox("deny", f"{URL} tool:get_secret", check=True)
    assert "denied by the rule" in check(URL, "tool:get_secret").stdout
    assert "denied by the rule" in world.devbox("allow", URL, "tool:get_secret").stderr
    world.devbox("deny", "--remove", URL, "tool:get_secret", check=True)
    assert check(URL, "tool:get_secret").returncode == 0
    assert "the kinds are tool:" in world.devbox("allow", f"{URL} tools:x").stderr
    world.devbox("allow", HOST, check=True)
    assert "limits nothing" in world.devbox("allow", URL, "tool:x").stderr
    assert "limits nothing" in world.devbox("run", "true").stderr


def test_an_organisation_limits_tools_whatever_else_allows(world):
    server = Server(world, "mcp_server.mjs", HOST, "json")
    world.write("/etc/devbox/policy.json", json.dumps({"network": {"max_allow": [LISTS]}}))
    seen = use(world, ["--allow", HOST], "list_issues", "close_issue")
    assert seen["tools"] == ["list_issues", "list_labels"] and "max_allow" in seen["close_issue"]
    assert server.take() == ["tool:list_issues"]


@pytest.mark.parametrize("rule, request_", [
    (LISTS, (URL, "tool:drop")), ("@github-pr:a/b", ("DELETE", "api.github.com/repos/a/b"))])
def test_a_sandbox_cannot_bring_back_the_wider_rule_that_one_replaced(world, rule, request_):
    def allowed():
        return world.devbox("policy", "check", "--profile", "claude", "--with", "github",
                            *request_).returncode == 0

    world.write(world.home / ".claude.json", json.dumps(
        {"mcpServers": {"tracker": {"type": "http", "url": f"https://{URL}"}}}))
    make_repository(world)
    world.sh("echo {} >.devbox.json; git add .; git commit -qm Empty; git branch older")
    assert allowed()
    world.devbox("allow", rule, check=True)
    world.sh("git commit -qam Narrow")
    assert not allowed()
    inside(world, "git checkout -q older")
    assert not allowed()
    world.devbox("changes", "accept", ".devbox.json", check=True)
    assert allowed()


@pytest.mark.parametrize("flags", [[], ["--once"]])
@pytest.mark.parametrize("rule, url", [(LISTS, URL), ("@github-pr:a/b", "api.github.com")])
def test_an_operation_rule_narrows_a_live_run_until_it_is_removed(world, flags, rule, url):
    origin = world.https(url.partition("/")[0])
    world.write(world.home / ".claude.json", json.dumps(
        {"mcpServers": {"tracker": {"type": "http", "url": f"https://{URL}"}}}))
    run = world.start("devbox", "run", "--profile", "claude", "--with", "github", "sh", "-c", f"""
        for turn in 1 2 3; do
          curl -s -X DELETE https://{url}/$turn; touch $turn; read go
        done""", env={"GH_TOKEN": "ghp_" + "fake" * 9})
    for turn, edit in ("1", []), ("2", ["--remove"]):
        wait_until((world.project / turn).exists)
        said = world.devbox("allow", *flags, *edit, rule, check=True).stderr
        assert "limits nothing" not in said
        run.send("\n")
    run.send("\n")
    run.wait()
    assert [seen.path[-1] for seen in origin.requests] == ["1", "3"]


def test_the_user_is_asked_about_each_other_tool(world):
    server = Server(world, "mcp_server.mjs", HOST, "json")
    watch = Watch(world)
    run = world.start("devbox", "run", "--ask", "--allow", LISTS,
                      *client("list_issues", "close_issue", "delete_issue"))
    for tool, key in ("close_issue", "y"), ("delete_issue", "n"):
        watch.wait_for(f"Allow {URL} tool:{tool}?")
        watch.press(key)
    assert run.wait() == 0
    seen = json.loads(run.stdout)
    assert len(seen["tools"]) == 4 and "The user denied this" in seen["delete_issue"]
    assert server.take() == ["tool:list_issues", "tool:close_issue"]
    assert f"{URL} tool:close_issue" in (world.project / ".devbox.json").read_text()


def test_the_judge_rules_on_each_tool_of_an_unknown_server(world):
    server = Server(world, "mcp_server.mjs", HOST, "json")
    judge = world.write("/usr/local/bin/judge", JUDGE, 0o755)
    world.write(world.home / ".config/devbox/config.json",
                json.dumps({"network": {"unknown": "judge", "judge": [str(judge)]}}))
    seen = use(world, ["--proxy"], "list_issues", "delete_issue")
    assert "The judge denies this: it said so" in seen["delete_issue"]
    assert server.take() == ["tool:list_issues"]

    world.env["KEY"] = key = "a-token-that-stays-outside"
    world.policy({"secrets": {"KEY": {"hosts": ["example.org"]}}})
    [(_, reason, _)] = send(world, [post(call(key))], "--proxy")
    questions = Path("/tmp/questions").read_text()
    assert reason == "secret_leak" and key not in questions and "tool:list_issues" in questions


class CallingModel(MessagesApi):
    """Calls each of `commands` as a tool of the server, after `before_call`."""

    def __init__(self, before_call, *tools):
        super().__init__(*tools)
        self.before_call = before_call

    def _next_block(self, body):
        block = super()._next_block(body)
        if block["type"] != "tool_use":
            return block
        tool = block["input"]["command"]
        self.before_call(tool)
        return {**block, "name": f"mcp__tracker__{tool}", "input": {}}


def test_claude_code_gets_the_allowed_tools_and_reads_a_refusal(world):
    def deny_labels(tool):
        if tool == "list_labels":
            world.devbox("deny", "--once", URL, "tool:list_labels", check=True)

    server = Server(world, "mcp_server.mjs", HOST, "sse")
    model = CallingModel(deny_labels, "list_issues", "list_labels")
    world.https("api.anthropic.com", model)
    world.write(world.home / ".claude.json", json.dumps(
        {"mcpServers": {"tracker": {"type": "http", "url": f"https://{URL}"}}}))

    world.devbox("run", "--proxy", "--allow", LISTS, "claude", "-p", "go", "--allowedTools",
                 "mcp__tracker", env={"ANTHROPIC_API_KEY": FAKE_KEY, "ENABLE_TOOL_SEARCH": "false"},
                 check=True)

    offered = {tool["name"] for each in model.calls for tool in each.json().get("tools", [])}
    assert {name for name in offered if name.startswith("mcp__")} == {
        "mcp__tracker__list_issues", "mcp__tracker__list_labels"}
    worked, refused = model.results
    assert "ran list_issues" in worked
    assert f"tool:list_labels on {HOST} is denied by the rule" in refused
    assert server.take() == ["tool:list_issues"]


def test_a_list_on_a_stream_is_edited_beside_a_bound_token(world):
    listed = json.dumps({"id": 1, "result": {"tools": [{"name": "drop"}, {"name": "list_a"}]}})
    origin = world.https(HOST, lambda _: Response(
        [b": hello\r\n\r\n", f"id: 7\r\ndata: {listed}\r\n\r\n".encode()],
        headers={"Content-Type": "text/event-stream"}))
    world.env["KEY"] = key = "a-token-that-stays-outside"
    world.policy({"network": {"allow": [LISTS]}, "secrets": {"KEY": {"hosts": [HOST]}}})
    result = world.devbox("run", "sh", "-c", f"""curl -sS --compressed https://{URL} \\
        -H Accept:text/event-stream -H "Authorization: Bearer $KEY" """, check=True)
    assert "id: 7" in result.stdout and '"tools": [{"name": "list_a"}]' in result.stdout
    assert origin.requests[0].headers["authorization"] == f"Bearer {key}"
