"""`apply --skip-conflicts` leaves a repository whose files agree with each other."""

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
