"""`apply` leaves a repository whose files agree with each other, whatever it leaves out."""

import pytest

from forks import apply, forked
from projects import make_repository

COMMIT = "echo {0} >{0}; git add {0}; git commit -qm {0}"


def test_branches_survive_a_conflict_in_the_packed_refs(world):
    make_repository(world)
    world.sh(f"git branch old; git pack-refs --all; {COMMIT.format('second')}; git branch kept")
    forked(world, "git gc -q")
    world.sh("git branch -qD old")
    apply(world, "--skip-conflicts")
    branches = world.sh("git branch --format='%(refname:short) %(subject)'").stdout
    assert branches == "kept second\nmain second\n"


def test_the_host_stays_on_the_branch_that_its_index_belongs_to(world):
    make_repository(world)
    forked(world, f"git switch -qc topic; {COMMIT.format('forks')}")
    world.sh(COMMIT.format("hosts"))
    apply(world, "--skip-conflicts")
    assert world.sh("git status -sb; git log -1 --format=%s topic").stdout == (
        "## main\n?? forks\nforks\n")


def test_a_kept_index_does_not_stage_the_undoing_of_the_forks_commit(world):
    make_repository(world)
    forked(world, COMMIT.format("forks"))
    world.sh("echo hosts >hosts; git add hosts")
    said = apply(world, "--skip-conflicts").stderr
    assert world.sh("git status --short").stdout == "A  hosts\n?? forks\n"
    [line] = [line for line in said.splitlines() if ".git/refs/heads/main:" in line]
    world.sh(line.partition("to take the fork's: ")[2])
    assert world.sh("git log -1 --format=%s").stdout == "forks\n"


def test_a_branch_that_the_host_moved_and_packed_keeps_the_hosts_commit(world):
    make_repository(world)
    world.sh("git branch topic; git pack-refs --all")
    move = "git branch -f topic $(git commit-tree -p HEAD -m {} HEAD^{{tree}})"
    forked(world, move.format("forks"))
    world.sh(move.format("hosts") + "; git pack-refs --all")
    apply(world, "--skip-conflicts")
    assert world.sh("git log -1 --format=%s topic").stdout == "hosts\n"


@pytest.mark.parametrize("setting", ["GIT_INDEX_VERSION=4", "GIT_DEFAULT_HASH=sha256"])
def test_only_a_changed_index_is_a_conflict_in_any_format(world, setting):
    world.env.update([setting.split("=")])
    make_repository(world, f"mkdir d; touch d/a d/ab d/{'long' * 50} d/z")
    forked(world, COMMIT.format("forks"))
    world.sh("git rm -q --cached d/ab")
    assert ".git/index" in world.devbox("fork", "apply").stderr
    world.sh("git add d/ab; touch -d 2001-01-01 file; git status")
    apply(world)
    assert world.sh("git status --short; git log -1 --format=%s").stdout == "forks\n"


def test_a_work_tree_that_the_fork_cannot_see_is_not_pruned(world):
    make_repository(world)
    world.sh("git worktree add -q ../linked; git worktree add -q ../gone; rm -r ../gone")
    forked(world, "git worktree prune")
    apply(world)
    assert world.sh("git -C ../linked status -sb; ls .git/worktrees").stdout == (
        "## linked\nlinked\n")
