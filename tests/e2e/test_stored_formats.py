"""What an earlier version has stored still opens. A sample is never edited: a new format gets a new
one beside it. test_logs.py has the log's, and test_forks.py the fork's."""

import hashlib
import json
import os
import re
from pathlib import Path
from string import Template

import pytest

from faults import STATE
from forks import apply, forked
from harness import wait_until
from projects import SECRET, inside, make_repository

FIXTURES = Path(__file__).parent / "fixtures"
SAMPLES = {str(file.relative_to(FIXTURES)): file.read_text()
           for file in FIXTURES.rglob("*") if file.is_file()}


def stored(name, **values):
    """A sample of the state, with what only this machine knows filled in."""
    return Template(SAMPLES["state-version-1/" + name]).safe_substitute(values)


def digest(text):
    return hashlib.sha256(text.encode()).hexdigest()


def birth(world, path):
    inode, time = world.run("stat", "-c%i %.9W", path, check=True).stdout.split()
    return inode, time if float(time) else None


def mark(world):
    inode, time = birth(world, world.project)
    return f"born {time}" if time else f"inode {inode}"


@pytest.fixture
def state(world):
    """The project's directory in the state, under the name that the first version gave it."""
    directory = STATE / "projects" / digest(f"{world.project}\0{mark(world)}")[:20]
    for name, text in SAMPLES.items():
        if name.startswith(prefix := "state-version-1/project/"):
            world.write(directory / name.removeprefix(prefix), text)
    return directory


def trust_record(world, **changes):
    record = json.loads(stored("trust.template", directory=mark(world))) | changes
    world.write(STATE / "trust" / (digest(record["path"]) + ".json"), json.dumps(record))


def test_the_policies_and_the_trust_of_the_first_version_mean_what_they_did(world):
    world.write(".devbox.json", SAMPLES["policy-version-1.jsonc"])
    world.write(world.home / ".config/devbox/config.json", SAMPLES["config-version-1.jsonc"])
    world.write("/etc/devbox/policy.json", SAMPLES["organisation-version-1.jsonc"])
    trust_record(world)

    shown = world.devbox("policy", "show", check=True).stdout
    assert re.sub(" +", " ", shown) == SAMPLES["settings-version-1.txt"]
    for words, status in [("a.test", 0), ("d.test", 0), ("tcp://c.test:22", 0),
                          ("https://x.b.test:8443/guide/a", 0), ("https://a.test/admin", 1),
                          ("PUT https://x.b.test:8443/guide/a", 1), ("--net tunnel.test", 1)]:
        assert world.devbox("policy", "check", *words.split()).returncode == status, words


def test_a_trust_record_of_a_later_version_grants_nothing(world):
    world.write(".devbox.json", SAMPLES["policy-version-1.jsonc"])
    trust_record(world, version=2)
    assert "is not trusted" in world.devbox("policy", "check", "a.test").stderr


def test_a_run_that_the_first_version_left_unfinished_is_finished(world, state):
    planted = world.write(".envrc", "planted\n")
    said = inside(world, "true").stderr
    assert planted.read_text() == "# own\n"
    assert "held in the sandbox: .envrc;" in said and "what a killed run could not say" in said
    assert "+planted" in world.devbox("changes", "diff").stdout
    listed = world.devbox("changes").stderr
    world.sh(re.search(".mcp.json is in quarantine; to restore it: (.*)", listed)[1])
    assert (world.project / ".mcp.json").read_text() == "{}\n"
    assert os.listdir(state / "ledgers") == []


def test_damaged_notices_of_a_killed_run_stop_no_launch(world, state):
    world.write(state / "untold", "0:0:18:9999999999999999994:kept9:cut")
    assert "devbox: kept\n" in inside(world, "true").stderr


def test_the_users_files_that_the_first_version_did_not_guard_stay(world, state):
    own = world.write(".idea/workspace.xml", "own")
    [ledger] = state.glob("ledgers/*")
    started = own.stat().st_ctime_ns + 1
    ledger.write_text(ledger.read_text().replace("1798873200000000000", str(started)))
    planted = world.write(".mcp.json", "")
    wait_until(lambda: planted.touch() or planted.stat().st_ctime_ns > started)
    inside(world, "true")
    assert own.exists() and not planted.exists()


def test_the_first_versions_copy_of_claudes_local_settings_is_held(world, state):
    world.sh(f"rm -r {state}/ledgers")
    world.write(state / "claude-settings.local.json", '{"own": 1}')
    name = ".claude/settings.local.json"
    placeholder = world.write(name, "{  }\n")
    inside(world, f"test ! -e {name}")
    assert inside(world, f"cat {name}", "--profile", "claude").stdout == '{"own": 1}'
    assert not placeholder.exists()


def test_a_ledger_of_the_second_version_is_finished(world, state):
    [ledger] = state.glob("ledgers/*")
    ledger.write_text(SAMPLES["ledger-version-2"])
    planted = world.write(".envrc", "planted\n")
    inside(world, "true")
    assert planted.read_text() == "# own\n" and "(claude)" in world.devbox("changes").stdout


def test_a_ledger_of_a_later_version_is_left_to_it(world, state):
    [ledger] = state.glob("ledgers/*")
    ledger.write_text(ledger.read_text().replace("devbox ledger 1", "devbox ledger 9"))
    own = world.write(".envrc", "# newer\n")
    inside(world, "true")
    assert ledger.exists() and own.read_text() == "# newer\n"


def test_a_secret_that_was_renamed_under_the_first_version_stays_masked(world, state):
    inode, time = birth(world, world.write("renamed", f"TOKEN={SECRET}\n"))
    seconds, fraction = (time or "0.0").split(".")
    identity = f"{inode} {seconds}.{int(fraction)}"
    world.write(state / "masked", stored("masked.template", identity=f"{len(identity)}:{identity}"))
    shown = inside(world, "cat renamed").stdout
    assert "TOKEN=" in shown and SECRET not in shown


def test_the_first_versions_notes_on_made_and_withheld_files_hold(world, state):
    world.sh("echo own | tee x.key .envrc; git init -q; git add .envrc; echo edit >.envrc; "
             "git update-index --skip-worktree .envrc")
    for note, name in ("made", "x.key"), ("withheld", ".envrc"):
        path = str(world.project / name)
        world.write(state / note, stored(note + ".template", path=f"{len(path)}:{path}"))
    result = inside(world, "cat x.key")
    assert result.stdout == "own\n" and world.sh("git ls-files -t").stdout == "H .envrc\n"
    assert "+own" in world.sh(re.search("to review that: (.*)", result.stderr)[1]).stdout
    assert "git status now shows" not in inside(world, "true").stderr


def test_a_mark_in_the_index_waits_for_the_fork_that_has_it_too(world, state):
    make_repository(world, "echo own >.envrc")
    world.sh("git update-index --skip-worktree .envrc")
    forked(world, "echo two >file; git commit -qam second")
    path = str(world.project / ".envrc")
    world.write(state / "withheld", stored("withheld.template", path=f"{len(path)}:{path}"))
    assert "overlooks .envrc until the fork try" in inside(world, "true").stderr
    apply(world)
    inside(world, "true")
    assert world.sh("git ls-files -t; git log -1 --format=%s").stdout == (
        "H .envrc\nH file\nsecond\n")


def test_the_home_the_known_hosts_and_the_stand_ins_last(world, state):
    world.https("*.a.test")
    world.policy({"network": {"allow": ["*.a.test"]}, "secrets": {"KEY": {"hosts": ["x.a.test"]}}})
    result = inside(world, "cat ~/note; echo $KEY; curl -s https://{known,new}.a.test >/dev/null",
                    env={"KEY": SECRET})
    assert result.stdout == "kept\n7yLSnd9rGimHt25qjE\n"
    assert "new to this project: new.a.test\n" in result.stderr
    assert "~/project" in world.devbox("clean", "--all", "--dry-run", check=True).stdout


def test_the_first_versions_shims_work_and_can_be_undone(world):
    world.write(STATE / "setup.json", stored("setup.json"))
    shim = world.write(STATE / "shims/npm", stored("shim"), 0o700)
    bashrc = world.write(world.home / ".bashrc", stored("bashrc"))
    profile = world.write(world.home / ".profile", stored("bashrc").partition("\n")[2])
    world.write("package.json", '{"scripts": {"where": "printenv DEVBOX_SANDBOX"}}')
    assert world.run(shim, "run", "-s", "where", check=True).stdout == f"{world.project}\n"
    world.devbox("setup", "--undo", "--yes", check=True)
    assert bashrc.read_text() == "alias l=ls\n" and not profile.exists() and not shim.exists()
