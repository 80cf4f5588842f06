"""The exit summary, `devbox allow` and `deny`, and learning a policy."""

import json
import os
import signal
import socket

import pytest

from wire import Inside, read_rest


def curl(world, *flags, urls):
    return world.devbox("run", *flags, "curl", "-s", *urls)


def test_the_summary_names_new_hosts_once_and_each_denial_with_its_fix(world):
    world.https("a.example.com")
    urls = ["https://a.example.com/", "https://b.example.com/1", "https://b.example.com/2"]
    first = curl(world, "--allow", "a.example.com", urls=urls).stderr.splitlines()
    assert first.pop(1).startswith("devbox: 1 request, ")
    assert first == ["devbox: new to this project: a.example.com",
                     "devbox: denied b.example.com (2x, curl): devbox allow b.example.com"]
    assert "new to" not in curl(world, "--allow", "a.example.com", urls=urls).stderr
    assert curl(world, "--quiet", "--proxy", urls=urls).stderr == ""
    assert world.devbox("run", "--proxy", "true").stderr == ""


def test_the_fix_for_a_limited_host_stays_narrow(world):
    result = curl(world, "--allow", "GET example.com", urls=["-dx", "https://example.com/up?k=v"])
    assert "devbox allow 'POST example.com/up'" in result.stderr


def test_telemetry_takes_one_line(world):
    urls = ["https://http-intake.logs.us5.datadoghq.com/a"] * 3
    lines = curl(world, "--allow", "@anthropic", urls=urls).stderr.splitlines()
    assert len(lines) == 1 and "as expected (3x)" in lines[0]


def test_allow_keeps_the_layout_and_the_trust_and_reaches_a_live_run(world):
    world.https("example.com")
    text = '// ours\n{\n\t"network": {\n\t\t"allow": [\n\t\t\t"a.example" // why\n\t\t]\n\t}\n}\n'
    file = world.write(".devbox.json", text)
    world.devbox("trust", "--yes", check=True)
    run = Inside(world)
    assert run.get("example.com").status == 403
    assert "1 live run" in world.devbox("allow", " Example.COM. ", check=True).stderr
    assert run.get("example.com").status == 200
    assert "already" in world.devbox("allow", "example.com", check=True).stderr
    run.finish()
    assert file.read_text() == text.replace(" // why", ', // why\n\t\t\t"example.com"')
    world.devbox("policy", "check", "https://example.com", check=True)


def test_deny_cuts_an_open_tunnel_and_beats_a_later_allow(world):
    world.tcp("db.example.com", 5432, lambda peer: (peer.sendall(b"!"), read_rest(peer)))
    run = Inside(world, "--allow", "tcp://db.example.com:5432")
    tunnel = run.tcp("db.example.com", 5432)
    assert tunnel.recv(1) == b"!"
    world.devbox("deny", "db.example.com", check=True)
    with pytest.raises(ConnectionError):
        if not tunnel.recv(1):
            raise ConnectionError
    assert "denied by the rule" in world.devbox("allow", "db.example.com").stderr
    assert run.get("db.example.com").reason == "deny_rule"
    run.finish()


def test_once_saves_nothing_and_survives_a_reload(world):
    world.https("example.com")
    assert world.devbox("allow", "--once", "example.com").returncode == 2
    run = Inside(world, "--proxy")
    world.devbox("allow", "--once", "GET", "example.com/a", check=True)
    assert not (world.project / ".devbox.json").exists()
    world.devbox("allow", "other.example", check=True)
    assert [run.get("example.com", path).status for path in ("/a", "/b")] == [200, 403]
    run.finish()


def test_each_word_is_a_rule_of_its_own(world):
    world.devbox("deny", "intranet", "https://evil.example/a?token=x", "post", "b.example",
                 check=True)
    assert json.loads((world.project / ".devbox.json").read_text())["network"]["deny"] == [
        "intranet", "https://evil.example/a", "POST b.example"]


def test_a_method_or_a_presets_name_is_not_quietly_taken_for_a_host(world):
    assert "names no host" in world.devbox("allow", "GET").stderr
    assert "devbox allow @pypi" in world.devbox("allow", "pypi").stderr


def test_user_rules_go_through_a_link_and_reach_other_projects(world):
    world.https("example.com")
    real = world.write(world.home / "dotfiles/devbox.json", "{}\n")
    link = world.home / ".config/devbox/config.json"
    link.parent.mkdir(parents=True, exist_ok=True)
    link.symlink_to(real)
    run = Inside(world, "--proxy")
    world.devbox("allow", "--user", "example.com", cwd=real.parent, check=True)
    assert run.get("example.com").status == 200
    assert link.is_symlink() and json.loads(real.read_text())["network"]["allow"] == ["example.com"]
    run.finish()


@pytest.mark.parametrize("command", ["allow", "deny"])
def test_untrusted_edits_are_not_blessed(world, command):
    world.policy({"network": {"allow": ["a.example"]}})
    world.policy({"network": {"allow": ["a.example", "evil.example"]}}, trust=False)
    assert world.devbox(command, "b.example").returncode == (2 if command == "allow" else 0)
    assert world.devbox("run", "true").returncode == 125


def test_a_broken_reload_keeps_the_old_policy_and_takes_the_deny(world):
    world.https("*.example.com")
    world.devbox("allow", "--user", "*.example.com", check=True)
    run = Inside(world)
    world.write(world.home / ".config/devbox/config.json", "{broken")
    assert "keeps its old policy" in world.devbox("deny", "b.example.com", check=True).stderr
    assert [run.get(f"{name}.example.com").status for name in "ab"] == [200, 403]
    run.finish()


def test_a_suspended_run_is_reported_and_takes_the_rule_when_it_resumes(world):
    run = Inside(world, "--allow", "example.com")
    run.process.send_signal(signal.SIGSTOP)
    # Its other threads go on until the first has taken the signal.
    os.waitpid(run.process.pid, os.WUNTRACED)
    result = world.devbox("deny", "--once", "example.com")
    assert result.returncode == 1 and "does not answer" in result.stderr
    run.process.send_signal(signal.SIGCONT)
    world.devbox("deny", "--once", "other.example", check=True)
    assert run.get("example.com").reason == "deny_rule"
    run.finish()


def test_a_run_without_a_network_says_that_the_rule_cannot_apply(world):
    run = world.start("devbox", "run", "sh", "-c", "echo ready; cat")
    run.wait_for("ready")
    assert "start it again" in world.devbox("allow", "example.com", check=True).stderr
    assert run.wait() == 0


def test_the_control_socket_is_out_of_the_sandboxs_reach(world):
    run = world.start("devbox", "run", "--proxy", "sh", "-c",
                      'echo ready; read path; test -e "$path" || echo absent; devbox allow a.test')
    run.wait_for("ready")
    [path] = (world.home / ".local/state/devbox/control").iterdir()
    with socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as control:
        control.connect(str(path))
    run.send(f"{path}\n")
    assert run.wait() == 2
    assert "absent" in run.stdout and "on the host" in run.stderr


def test_learning_marks_requests_and_suggests_rules_that_allow_just_those(world):
    for host in ("docs.example.com", "api.example.com", "pypi.org"):
        world.https(host)
    private = world.https("intranet.example.com", address="private")
    script = """curl -s https://docs.example.com/guide/a/1 https://docs.example.com/guide/b/2 \
                        https://pypi.org/simple/x/ https://intranet.example.com/
                curl -sf -dx https://api.example.com/v1/jobs?key=hunter2"""
    result = world.devbox("run", "--learn", "sh", "-c", script, check=True)
    assert "devbox policy suggest" in result.stderr
    assert "devbox allow" not in result.stderr
    private.assert_untouched()
    assert [record["reason"] for record in world.logs("--decision", "allow")] == ["learned"] * 4
    curl(world, "--proxy", urls=["https://evil.example/"])

    result = world.devbox("policy", "suggest", "--write", check=True)
    assert "1 denial left out" in result.stderr
    assert json.loads((world.project / ".devbox.json").read_text())["network"]["allow"] == [
        "@pypi", "GET,HEAD https://docs.example.com/guide/a/*",
        "GET,HEAD https://docs.example.com/guide/b/*", "POST https://api.example.com/v1/jobs"]
    world.devbox("run", "sh", "-c", script, check=True)
    assert [record["host"] for record in world.logs("--run", "last", "--denied")] == [
        "intranet.example.com"]
    assert world.devbox("policy", "suggest", check=True).stdout == ""
    assert "evil.example" in world.devbox("policy", "suggest", "--denied", check=True).stdout


def test_replay_shows_what_a_draft_changes_and_keeps_a_runs_profile(world):
    world.https("*.example.com")
    world.https("api.anthropic.com")
    world.policy({"network": {"allow": ["a.example.com", "c.example.com"]}})
    urls = [f"https://{name}.example.com/x" for name in "aabc"]
    curl(world, "--profile", "claude", urls=[*urls, "-dx", "https://api.anthropic.com/v1/messages"])
    world.write("draft.json", '{"network": {"allow": ["b.example.com", "c.example.com"]}}')
    result = world.devbox("policy", "replay", "draft.json", check=True)
    assert [line.split()[:6] for line in result.stdout.splitlines()] == [
        ["allow", "->", "deny", "2x", "POST", "https://a.example.com/x"],
        ["deny", "->", "allow", "1x", "POST", "https://b.example.com/x"]]
    assert "3 of 5" in result.stderr
    world.write("draft.json", '{"network": {"alow": []}}')
    assert "draft.json:1" in world.devbox("policy", "replay", "draft.json").stderr


def test_the_summarys_line_mends_each_denial_that_it_counts(world):
    world.https("example.com")
    world.https("example.com", port=8443)
    world.policy({"network": {"allow": ["example.com/open"]}})
    urls = ["https://example.com/a", "https://example.com/b", "https://example.com:8443/"] * 2
    line = curl(world, urls=urls).stderr.splitlines()[-1]
    assert line.startswith("devbox: denied example.com (6x, curl): ")
    world.sh(line.partition("): ")[2])
    curl(world, urls=[*urls, "https://example.com/c"])
    assert [r["path"] for r in world.logs("--run", "last", "--denied")] == ["/c"]


def test_a_rare_method_without_quotes_does_not_open_the_host(world):
    world.devbox("allow", "PROPFIND", "a.example", "search", "b.example", check=True)
    assert json.loads((world.project / ".devbox.json").read_text())["network"]["allow"] == [
        "PROPFIND a.example", "search", "b.example"]
    assert world.devbox("allow", "PSOT", "c.example").returncode == 2


def test_allow_names_a_deny_that_only_the_live_run_has(world):
    run = Inside(world, "--proxy", "--deny", "a.example")
    world.devbox("deny", "--once", "b.example", check=True)
    said = world.devbox("allow", "a.example", "b.example", "c.example", check=True).stderr
    assert said.count("still refuses it") == 2
    assert '"a.example" (--deny)' in said and '"b.example" (added while' in said
    run.finish()


@pytest.mark.parametrize("rule", ["udp://[2001:db8::1]:53", "udp://127.0.0.1:53"])
def test_a_udp_rule_that_no_run_can_carry_is_neither_saved_nor_passed_on(world, rule):
    run = Inside(world, "--allow", "example.com")
    for flags in [], ["--once"]:
        result = world.devbox("allow", *flags, rule)
        assert result.returncode == 2 and "needs an IPv4 address" in result.stderr
    assert not (world.project / ".devbox.json").exists()
    world.devbox("deny", "example.com", check=True)
    assert run.get("example.com").reason == "deny_rule"
    run.finish()


def test_a_deny_of_escaped_braces_is_saved_as_it_loads(world):
    world.devbox("deny", "example.com/%7Bid%7D", check=True)
    for path, status in ("{id}", 1), ("%7bid%7d", 1), ("7", 0):
        assert world.devbox("policy", "check", "--net", f"example.com/{path}").returncode == status


def test_suggestions_that_cannot_be_written_are_a_failure(world):
    curl(world, "--proxy", urls=["https://example.com"])
    result = world.sh("devbox policy suggest --denied >/dev/full", check=False)
    assert result.returncode == 2 and "cannot write the output" in result.stderr


def test_a_draft_in_a_pipe_is_refused_with_the_remedy(world):
    result = world.sh("devbox policy replay <(echo {})", check=False)
    assert result.returncode == 2 and "save it to a file" in result.stderr


def test_what_left_before_a_deny_cut_it_is_in_the_summary(world):
    world.tcp("db.example.com", 5432,
              lambda peer: (peer.recv(1), peer.sendall(b"ok\n"), read_rest(peer)))
    run = world.start("devbox", "run", "--allow", "tcp://db.example.com:5432", "bash", "-c",
                      "exec 3<>/dev/tcp/db.example.com/5432; printf x >&3; cat <&3")
    run.wait_for("ok")
    world.devbox("deny", "--once", "db.example.com", check=True)
    run.wait()
    assert "1 request, 1 B sent, 3 B received" in run.stderr
