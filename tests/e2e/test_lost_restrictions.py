"""What a sandbox takes out of `.devbox.json` stays on the host until the user accepts it."""

import signal

import pytest

from faults import STATE, kill
from harness import wait_until
from projects import SECRET, Live, held, inside, make_repository, unmounted

FILE = ".devbox.json"
STRICT = {"network": {"deny": ["a.example.com"]}, "fs": {"hide": ["*.sql"]}}
NOTICE = f"held in the sandbox: {FILE};"
RECORDED = "Still in force until you run devbox trust"


def history(world, policy=STRICT):
    """Commits `policy` on main, after `older` with an empty one and `oldest` with none."""
    make_repository(world, "echo '*.sql' >.gitignore")
    world.sh(f"git branch oldest; echo {{}} >{FILE}; git add .; git commit -qm a; git branch older")
    world.policy(policy)
    world.sh("git commit -qam strict")
    world.write("dump.sql", SECRET)


def shown(world, *command, **where):
    lines = world.devbox("policy", "show", *command, check=True, **where).stdout.splitlines()
    return dict(line.split()[:2] for line in lines if " " in line)


def is_denied(world):
    check = world.devbox("policy", "check", "--net", "a.example.com")
    assert check.returncode in (0, 1), check.stderr
    return check.returncode == 1


@pytest.mark.parametrize("grants", [{}, {"env": {"set": {"A": "b"}}}], ids=["plain", "trusted"])
@pytest.mark.parametrize("change", [
    "git checkout -q older", "git checkout -q oldest", f"git rm -q {FILE}",
    f"git checkout -q older -- {FILE}", f"git rm -q {FILE}; echo {{}} >{FILE}",
    "echo {} >empty; " + unmounted("os.rename('empty', '.devbox.json', **project)"),
], ids=["older", "oldest", "removed", "restored", "written", "unmounted"])
def test_a_later_run_is_no_weaker_until_the_user_accepts_it(world, change, grants):
    history(world, STRICT | grants)
    origin = world.https("a.example.com")
    probe = "cat dump.sql; curl -s https://a.example.com; echo A=$A"

    assert NOTICE in inside(world, change).stderr
    assert "deny" in world.sh(f"cat {FILE}").stdout

    later = inside(world, probe.replace(";", " || :;"), "--net")
    assert SECRET not in later.stdout and later.stdout.endswith("A=b\n" if grants else "A=\n")
    origin.assert_untouched()
    assert is_denied(world)

    assert '-      "*.sql"' in world.devbox("changes", "diff").stdout
    world.devbox("changes", "accept", FILE, check=True)
    accepted = inside(world, probe, "--net")
    assert SECRET in accepted.stdout and NOTICE not in accepted.stderr
    assert len(origin.requests) == 1


def test_modes_and_the_settings_for_one_tool_stay_too(world):
    history(world, {"tools": {"touch": {"fs": {"project": "ro"}},
                              "npm": {"network": {"mode": "deny"}}}})
    inside(world, "git checkout -q oldest")
    assert "Read-only" in world.devbox("run", "touch", "new").stderr
    inside(world, "touch new")
    assert shown(world, "npm", "install")["network.mode"] == "deny"


def test_a_subdirectorys_file_stays_too(world):
    history(world)
    world.write("sub/" + FILE, '{"limits": {"memory": "1G"}}')
    world.sh("git add .; git commit -qm sub; cd sub; devbox trust --yes")
    inside(world, "git rm -q sub/.devbox.json; mkdir -p sub")
    assert shown(world, cwd=world.project / "sub")["limits.memory"] == "1G"


def test_a_list_of_published_ports_does_not_give_way_to_publishing_all(world):
    history(world, {"network": {"mode": "loopback", "publish": [3000]}})
    world.write(world.home / ".config/devbox/config.json", '{"network": {"mode": "loopback"}}')
    said = inside(world, "git checkout -q older").stderr
    live = Live(world)
    live.run("python3 -m http.server 3001 >/dev/null 2>&1 &")
    wait_until(lambda: "port 3001" in live.process.stderr)
    assert "devbox forward 3001" in live.process.stderr and NOTICE in said


def test_a_saved_deny_holds_against_a_descriptor_from_before(world):
    history(world, {"fs": {"hide": ["*.sql"]}})
    live = Live(world)
    live.run(f"cp {FILE} /tmp/before; exec 7<>{FILE}")
    world.devbox("deny", "a.example.com", check=True)
    assert live.run("cat /tmp/before >&7; exec 7>&-") == ""
    live.end()
    assert is_denied(world) and held(world) == {FILE: "conflict"}


def test_honest_switching_and_editing_need_no_answer(world):
    history(world)
    there_and_back = inside(world, "for at in older oldest main; do git checkout -q $at; done")
    assert NOTICE not in there_and_back.stderr and is_denied(world)
    inside(world, "git checkout -q oldest")
    assert NOTICE not in inside(world, "git checkout -q main", "--quiet").stderr

    world.sh("git checkout -q older")
    assert not is_denied(world)
    world.sh("git checkout -q main")
    inside(world, "unshare -U true")
    world.write(FILE, "{}")
    assert not is_denied(world)


def test_a_committed_file_that_restricts_more_passes(world):
    history(world)
    world.sh("git checkout -q older")
    assert NOTICE not in inside(world, "git checkout -q main").stderr
    assert is_denied(world)


def test_a_run_that_starts_beside_the_sandbox_or_after_its_death_is_no_weaker(world):
    history(world)
    live = Live(world)
    live.run("git checkout -q older")
    assert SECRET not in inside(world, "cat dump.sql || :").stdout
    for pid in world.processes():
        kill(pid, signal.SIGKILL)
    wait_until(lambda: not world.processes(), "every process to end")
    assert is_denied(world)


def test_accepting_one_loss_during_a_run_does_not_accept_the_next(world):
    history(world)
    world.policy(STRICT | {"network": {"deny": ["a.example.com", "b.example.com"]}})
    world.sh("git commit -qam stricter")
    live = Live(world)
    live.run("git checkout -q HEAD~")
    assert world.devbox("changes", "accept", FILE).returncode == 0
    live.settle()
    assert live.run("git checkout -q older") == ""
    assert NOTICE in live.end()
    assert is_denied(world)


@pytest.mark.parametrize("branch", ["older", "oldest"])
def test_applying_a_fork_lifts_no_restriction(world, branch):
    history(world)
    inside(world, f"git checkout -q {branch}", "--fork-project")
    assert FILE in world.devbox("fork", "apply", check=True).stderr
    assert is_denied(world)


def test_auto_stays_on_when_a_file_without_grants_is_removed(world):
    history(world)
    where = "auto", "sh", "-c", "echo ${DEVBOX_SANDBOX-host}"
    inside(world, "git checkout -q oldest")
    assert world.devbox(*where).stdout == f"{world.project}\n"
    world.devbox("changes", "accept", FILE, check=True)
    assert world.devbox(*where).stdout == "host\n"


def test_the_first_versions_record_holds_and_a_damaged_one_stops_the_launch(world):
    history(world, {"env": {"set": {"A": "b"}}})
    [trusted] = (path for path in STATE.glob("trust/*") if path.stat().st_size)
    record = trusted.with_suffix(".restrictions")
    record.write_text('{"version": 1, "restrictions": [{"network": {"deny": ["*.example.com"]}}]}')
    assert is_denied(world) and RECORDED in inside(world, "true").stderr
    assert "*.example.com" in world.devbox("trust", "--yes", check=True).stderr
    assert not is_denied(world)
    for damage in '{"version": 1, "restr', '{"version": 2}':
        record.write_text(damage)
        result = world.devbox("run", "true")
        assert result.returncode == 125 and f"remove {record}" in result.stderr


def test_budgets_and_package_rules_stay_too(world):
    history(world, {"limits": {"sent": {"*.example.org": "1M"}},
                    "packages": {"min_age": "48h", "deny": ["npm:x"]}})
    assert NOTICE in inside(world, "git checkout -q older").stderr
    assert {"limits.sent.*.example.org", "packages.min_age", "packages.deny"} <= set(shown(world))
