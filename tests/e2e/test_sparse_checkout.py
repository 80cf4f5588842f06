"""A sparse checkout takes git's `skip-worktree` mark off every file that is present."""

import re

import pytest

from projects import inside, make_repository

PULL = """git clone -q . /tmp/far; (cd /tmp/far; echo new | tee .envrc >.mcp.json
          git add -A; git commit -qm new); git pull -q /tmp/far main"""


@pytest.fixture(params=["--no-sparse-index", "--sparse-index"])
def sparse(world, request):
    make_repository(world, "echo old >.envrc; mkdir in out; touch in/a out/b")
    world.sh(f"git sparse-checkout set --cone {request.param} in")


def committed(world):
    return world.sh("git show HEAD:.envrc HEAD:.mcp.json HEAD:out/b").stdout


def test_no_commit_records_the_older_file_and_restoring_it_ends_that(world, sparse):
    said = inside(world, PULL).stderr
    world.sh("echo host >file; git commit -qam host; echo all >file; git add -A; git commit -qm a")
    inside(world, "echo next >file; git commit -qam next")
    assert committed(world) == "new\nnew\n"
    assert world.sh("cat .envrc; git status -s; ls").stdout == "old\nfile\nin\n"

    world.sh("\n".join(re.findall("to restore it: (.*)", said)))
    assert world.sh("git status -s; echo edit | tee .envrc >.mcp.json; git status -s").stdout == (
        " M .envrc\n M .mcp.json\n")


def test_the_next_run_takes_both_marks_off_a_file_that_the_user_has_changed(world, sparse):
    inside(world, PULL)
    world.write(".envrc", "mine")
    inside(world, "true")
    assert world.sh("git status -s").stdout == " M .envrc\n"
