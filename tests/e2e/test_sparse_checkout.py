"""Guarded and masked files in a sparse checkout, whose index has marks and directories."""

import pytest

from projects import SECRET, inside, make_repository

PULL = """git clone -q . /tmp/far; (cd /tmp/far; echo new | tee .envrc >.mcp.json
          git add -A; git commit -qm new); git pull -q /tmp/far main"""


@pytest.fixture(params=["--no-sparse-index", "--sparse-index"])
def sparse(world, request):
    make_repository(world, "echo old >.envrc; mkdir in out; touch in/a out/b; echo A=b >in/.env")
    world.sh(f"git sparse-checkout set --cone {request.param} in")


def committed(world):
    return world.sh("git show HEAD:.envrc HEAD:.mcp.json HEAD:out/b").stdout


def test_the_hosts_status_shows_a_held_pull_and_git_settles_it(world, sparse):
    assert "held in the sandbox: .envrc, .mcp.json" in inside(world, PULL).stderr
    inside(world, "echo next >file; git commit -qam next")
    assert committed(world) == "new\nnew\n"
    assert world.sh("cat .envrc; git status -s; ls").stdout == (
        "old\n M .envrc\n D .mcp.json\nfile\nin\n")

    world.sh("git restore .")
    assert world.sh("git status -s; echo edit | tee .envrc >.mcp.json; git status -s").stdout == (
        " M .envrc\n M .mcp.json\n")
    assert inside(world, "cat .envrc").stdout == "edit\n"


def test_a_tracked_secret_reads_as_git_has_it(world, sparse):
    world.write("in/.env", f"A={SECRET}\n")
    assert inside(world, "cat in/.env; git status -s").stdout == "A=b\n"
    assert world.sh("git status -s; git ls-files -t out").stdout == " M in/.env\nS out/b\n"
