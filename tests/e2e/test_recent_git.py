"""The features of a git that is newer than Debian's work inside as they do outside."""

import contextlib

import pytest

from harness.recent_git import world_with_recent_git
from projects import SECRET, held, inside, make_repository


@pytest.fixture
def world():
    with contextlib.closing(world_with_recent_git()) as made:
        make_repository(made)
        assert "2.56" in inside(made, "git version").stdout
        yield made


def test_a_name_in_the_untracked_cache_is_not_taken_for_tracked(world):
    world.write(".env", f"KEY={SECRET}\n")
    world.sh("git config core.untrackedCache true; git status; git status")
    assert b".env" in (world.project / ".git/index").read_bytes()
    result = inside(world, "cat .env; git add -A; git status -s; git ls-files")
    assert SECRET not in result.stdout and result.stdout.endswith("\nfile\n")
    assert ".env" not in result.stdout.splitlines()
    assert world.sh("git status -s").stdout == "?? .env\n"


def test_references_migrate_both_ways(world):
    for form in "reftable", "files":
        result = inside(world, f"git refs migrate --ref-format={form}; git branch {form}")
        assert result.stderr == ""
        assert world.sh("git fsck; git rev-parse --show-ref-format").stdout == form + "\n"
    assert world.sh("git branch --format='%(refname:short)'").stdout == "files\nmain\nreftable\n"


def test_a_commit_leaves_no_lock(world):
    for _ in range(3):
        assert inside(world, "git commit -q --allow-empty -m x").stderr == ""
        assert world.sh("find .git -name '*.lock'").stdout == ""


def test_the_hosts_file_monitor_causes_no_error_and_misses_no_change(world):
    world.sh("git config core.fsmonitor true; git status; git fsmonitor--daemon status")
    result = inside(world, "echo two >file; git status -s; git commit -qam two; echo three >file")
    assert (result.stdout, result.stderr) == (" M file\n", "")
    assert world.sh("git status -s; git config core.fsmonitor").stdout == " M file\ntrue\n"


@pytest.mark.parametrize("script", [
    "git worktree add -q --relative-paths w; git -C w status; git worktree move w x",
    "git clone -q --ref-format=reftable $PWD clone", "git sparse-checkout set a",
    "git init -q --object-format=sha256 new", "git maintenance run; git gc -q"])
def test_everyday_commands_leave_nothing_to_review(world, script):
    inside(world, script)
    assert held(world) == {}
    world.sh("git fsck")


def test_a_hook_in_the_settings_is_held(world):
    inside(world, "git config hook.a.event pre-commit; git config hook.a.command true")
    assert "hook.a.command" not in world.sh("git config list").stdout
