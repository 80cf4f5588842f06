"""Requests that no rule names: `--ask`, `devbox watch`, notifications and the judge."""

import json
import threading

import pytest
from jeepney import DBusAddress, HeaderFields, new_method_return, new_signal
from jeepney.bus_messages import message_bus
from jeepney.io.blocking import open_dbus_connection

from harness import Response, wait_until
from harness.machine import REPOSITORY
from watching import Watch
from wire import Inside, Reply, ask, request

EXAMPLE_JUDGE = (REPOSITORY / "docs/examples/llm_judge.py").read_text()


def configure(world, **network):
    world.write(world.home / ".config/devbox/config.json", json.dumps({"network": network}))


def held(run, host, target="/"):
    connection = run.tls(host)
    connection.sendall(request(host, target))
    return connection


def test_watch_answers_once_for_the_run_always_or_no(world):
    origin = world.https("*.example.com")
    configure(world, ask_seconds=600)
    watch, run = Watch(world), Inside(world, "--ask")

    def answer(host, key):
        connection = held(run, host)
        watch.wait_for(f"Allow {host}?")
        watch.press(key)
        return Reply(connection)

    assert answer("once.example.com", "o").status == 200
    wait_until(lambda: "Allow" not in watch.screen())
    assert answer("once.example.com", "n").reason == "asked"
    assert run.get("once.example.com").status == 403
    assert len(origin.requests) == 1
    for host, key in [("run.example.com", "t"), ("always.example.com", "y")]:
        assert answer(host, key).status == run.get(host, "/again").status == 200
    saved = json.loads((world.project / ".devbox.json").read_text())
    assert saved["network"]["allow"] == ["always.example.com"]
    world.devbox("deny", "--once", "run.example.com", check=True)
    assert run.get("run.example.com").reason == "deny_rule"
    run.finish()


def test_concurrent_requests_make_one_question_that_a_rule_can_answer(world):
    origin = world.https("example.com")
    configure(world, ask_seconds=600)
    watch, run = Watch(world), Inside(world, "--ask")
    connections = [held(run, "example.com", f"/{number}") for number in range(5)]
    held(run, "other.example")
    watch.wait_for("(1 more)")
    origin.assert_untouched()
    world.devbox("allow", "--once", "example.com", check=True)
    assert [Reply(connection).status for connection in connections] == [200] * 5
    run.finish()


def test_silence_denies(world):
    origin = world.https("example.com")
    configure(world, ask_seconds=1)
    run = Inside(world, "--ask")
    reply = run.get("example.com")
    assert (reply.status, reply.reason) == (403, "unanswered") and "devbox allow" in reply.text
    origin.assert_untouched()
    run.finish()


def test_watch_allows_and_denies_what_the_cursor_is_on(world):
    world.https("*.example.com")
    watch, run = Watch(world), Inside(world, "--proxy")
    run.get("first.example.com")
    watch.wait_for("> first.example.com")
    run.get("second.example.com", "/\x9b2J\xe2\x80\xae")
    assert "> first.example.com" in watch.wait_for(r"\x9b2J\xe2\x80\xae")
    watch.press("a")
    watch.wait_for("saved to")
    assert [run.get(f"{name}.example.com").status for name in ("first", "second")] == [200, 403]
    watch.press("d")
    watch.wait_for("deny first.example.com")
    assert run.get("first.example.com").reason == "deny_rule"
    watch.wait_for("deny_rule")
    watch.press("Up", "r")
    watch.wait_for("allow second.example.com: not saved")
    assert run.get("second.example.com").status == 200
    watch.tmux("resize-window", "-x", "20", "-y", "3")
    watch.press("q")
    wait_until(lambda: "left 0" in watch.tmux("capture-pane", "-p"))
    run.finish()
    assert "needs a terminal" in world.devbox("watch").stderr


def test_watch_denies_a_host_port(world):
    origin = world.http("a.example.com", port=8080, address="127.0.0.1")
    curl = "run", "--host-port", 8080, "curl", "127.0.0.1:8080"
    world.devbox(*curl, check=True)
    watch = Watch(world)
    watch.wait_for("> tcp://localhost:8080")
    watch.press("d")
    watch.wait_for("saved to")
    assert world.devbox(*curl).returncode != 0 and len(origin.requests) == 1


def click_in_notifications(bus, action, seen, done):
    """A desktop whose user clicks `action` on the first notification."""
    source = DBusAddress("/org/freedesktop/Notifications",
                         interface="org.freedesktop.Notifications")
    replies = {"GetCapabilities": ("as", (["actions", "body", "body-markup"],)),
               "GetServerInformation": ("ssss", ("test", "test", "1", "1.2")),
               "Notify": ("u", (1,)), "CloseNotification": ()}
    while not done.is_set():
        try:
            call = bus.receive(timeout=0.1)
        except TimeoutError:
            # The sender subscribes only after it has the reply, so the click is repeated.
            if seen:
                bus.send(new_signal(source, "ActionInvoked", "us", (1, action)))
                bus.send(new_signal(source, "NotificationClosed", "uu", (1, 2)))
            continue
        member = call.header.fields.get(HeaderFields.member)
        if member in replies:
            bus.send(new_method_return(call, *replies[member]))
        if member == "Notify":
            seen.append(call.body)


@pytest.mark.parametrize("answer, edited", [("run", False), ("always", False), ("always", True)])
def test_a_click_in_a_notification_answers(world, answer, edited):
    world.policy({}, trust=False)
    world.https("example.com")
    rules = '<allow user="*"/><allow own="*"/><allow send_type="*"/><allow receive_type="*"/>'
    address = f"unix:path={world.home}/bus"
    config = world.write(world.home / "bus.conf", f"""<busconfig><listen>{address}</listen>
        <policy context="default">{rules}</policy></busconfig>""")
    world.start("dbus-daemon", f"--config-file={config}", "--print-address").wait_for("guid")
    seen, done = [], threading.Event()
    with open_dbus_connection(address) as bus:
        bus.send_and_get_reply(message_bus.RequestName("org.freedesktop.Notifications"))
        desktop = threading.Thread(target=click_in_notifications, args=(bus, answer, seen, done),
                                   daemon=True)
        desktop.start()
        run = Inside(world, "--ask", env={"DBUS_SESSION_BUS_ADDRESS": address})
        if edited:
            world.policy({"network": {"allow": ["untrusted.example"]}}, trust=False)
        assert run.get("example.com", r"/<b>\074?key=hunter2").status == 200
        done.set()
        desktop.join()
        [record] = run.finish()
    saved = "example.com" in (world.project / ".devbox.json").read_text()
    assert saved == (answer == "always" and not edited)
    assert ("nothing was saved" in record.get("detail", "")) == edited
    summary, body = seen[0][3:5]
    assert summary == "Allow example.com?" and body.endswith(r"GET /&lt;b&gt;\074?key=")


def with_judge(world, script, **network):
    judge = world.write(world.home / "tools/judge", script, 0o755)
    configure(world, unknown="judge", judge=[str(judge)], **network)


def test_the_judge_rules_on_each_request_once_or_on_a_whole_host(world):
    world.https("*.example.com")
    with_judge(world, """#!/bin/sh
        tee -a ~/asked | jq '{verdict: (if .path | test("bad") then "deny" else "allow" end),
                              reason: "as it looks", scope: (if .host | test("^all") then "host"
                                                             else "request" end)}'""")
    run = Inside(world)
    assert [run.get("a.example.com", "/good?key=hunter2").status for _ in range(2)] == [200, 200]
    refused = run.get("a.example.com", "/bad")
    assert refused.reason == "judged" and "as it looks" in refused.text
    assert [run.get("all.example.com", path).status for path in ("/1", "/2")] == [200, 200]
    assert "as it looks" in run.finish()[0]["detail"]
    asked = [json.loads(line) for line in (world.home / "asked").read_text().splitlines()]
    assert [question["path"] for question in asked] == ["/good?key=", "/bad", "/1"]


def test_the_judge_rules_on_every_reading_of_a_request_with_an_override(world):
    origin = world.https("example.com")
    with_judge(world, """#!/bin/sh
        jq '{verdict: (if .method == "DELETE" or .path == "/bad" then "deny" else "allow" end),
             reason: "as it looks"}'""")
    run = Inside(world)
    requests = [("/good", "GET", "X-HTTP-Method-Override: DELETE\r\n"),
                ("/good", "DELETE", "X-HTTP-Method-Override: GET\r\n"),
                ("/good", "GET", "X-Original-URL: /bad\r\n"),
                ("/good?_method=delete", "GET", ""),
                ("/good", "GET", "X-Original-URL: /fine\r\nX-HTTP-Method: PUT\r\n")]
    replies = [ask(run.tls("example.com"), request("example.com", *parts)) for parts in requests]
    assert [reply.status for reply in replies] == [403, 403, 403, 403, 200]
    assert len(origin.requests) == 1
    assert [(record["method"], record["path"]) for record in run.finish()] == [
        ("DELETE", "/good"), ("DELETE", "/good"), ("GET", "/bad"), ("DELETE", "/good?_method="),
        ("GET", "/good")]


def test_a_ruling_on_a_request_that_no_rule_can_spell_covers_no_other(world):
    world.https("example.com")
    with_judge(world, """#!/bin/sh
        jq '{verdict: (if .path | test("bad") then "deny" else "allow" end), reason: "so"}'""")
    run = Inside(world)
    assert run.get("example.com", "/a/../good").status == 200
    assert run.get("example.com", "/a/../bad").status == 403


@pytest.mark.parametrize("script, reason", [
    ("""echo '{"verdict": "allow"}'; exit 1""", "judge_failed"), ("echo allow", "judge_failed"),
    ("true", "judge_failed"), ("exec sleep 600", "unanswered")])
def test_a_judge_that_fails_denies(world, script, reason):
    origin = world.https("example.com")
    with_judge(world, f"#!/bin/sh\n{script}\n", ask_seconds=1 if reason == "unanswered" else 600)
    run = Inside(world)
    assert run.get("example.com").reason == reason
    origin.assert_untouched()
    run.finish()
    assert ["sleep", "600"] not in world.processes().values()


def test_a_judge_in_the_project_is_refused(world):
    configure(world, unknown="judge", judge=[str(world.write("judge", "#!/bin/sh\n", 0o755))])
    assert world.devbox("run", "true").returncode == 125


def test_a_judges_script_must_lie_outside_the_project_too(world):
    origin = world.https("example.com")
    script = """print('{"verdict": "allow"}')"""
    (world.home / "linked.py").symlink_to(world.write("judge.py", script))
    for path in "~/project/judge.py", "~/project/later.py", "~/linked.py":
        configure(world, unknown="judge", judge=["python3", "-u", path])
        result = world.devbox("run", "curl", "https://example.com")
        assert result.returncode == 125 and "which a sandbox can change" in result.stderr
    origin.assert_untouched()
    world.write(world.home / "judge.py", script)
    configure(world, unknown="judge", judge=["python3", "-u", "~/judge.py"])
    world.devbox("run", "curl", "-f", "https://example.com", check=True)


def test_the_example_judge_asks_a_model(world):
    def model(call):
        verdict = "allow" if "docs.example.com" in call.json()["messages"][0]["content"] else "deny"
        return Response.json({"content": [
            {"type": "tool_use", "input": {"verdict": verdict, "reason": "says the model"}}]})
    world.https("api.anthropic.com", model)
    world.https("*.example.com")
    with_judge(world, EXAMPLE_JUDGE)
    run = Inside(world, env={"JUDGE_API_KEY": "fake", "JUDGE_MODEL": "any"})
    assert run.get("docs.example.com").status == 200
    assert "says the model" in run.get("paste.example.com").text
    run.finish()
