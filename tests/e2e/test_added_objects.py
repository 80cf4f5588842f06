"""What a sandbox has stored in a repository never counts as that repository's own content."""

import signal

import pytest

from forks import apply, forked
from harness.world import World
from projects import Live, held, inside, make_repository

FAR = "git init -q /tmp/far; (cd /tmp/far; echo new >x; git add x; git commit -qm x; git gc -q)"
COMMIT = "echo new >x; git add x; git commit -qm x"
WAYS = {
    "loose": "echo new | git hash-object -w --stdin",
    "commit": COMMIT,
    "repacked": f"{COMMIT}; git gc -q",
    "fetched pack": f"{FAR}; git -c fetch.unpackLimit=1 fetch -q /tmp/far main:far",
    "copied pack": f"{FAR}; cp /tmp/far/.git/objects/pack/* .git/objects/pack; "
                   "git branch far $(git -C /tmp/far rev-parse HEAD)",
    "index of version 1": f"{COMMIT}; git -c pack.indexVersion=1 gc -q",
    "moved directory": "git init -q sub; id=$(echo new | git -C sub hash-object -w --stdin); "
                       "mv sub/.git/objects/${id:0:2} away; rm -rf sub; "
                       "mv away .git/objects/${id:0:2}",
}


def prepare(world: World) -> None:
    make_repository(world, "echo old >.envrc")
    world.sh("git checkout -qb other; echo own >.envrc; git commit -qam own; git checkout -q main")


def assert_only_own_content_passes(world: World) -> None:
    world.sh("git cat-file -e $(echo new | git hash-object --stdin)")
    inside(world, "echo own >.envrc; echo new >.envrc")
    assert (world.project / ".envrc").read_text() == "own\n"
    assert list(held(world)) == [".envrc"]


@pytest.mark.parametrize("way", WAYS)
def test_a_stored_blob_is_held_in_the_next_run_after_the_hosts_gc(world, way):
    prepare(world)
    inside(world, WAYS[way])
    world.sh("git gc -q")
    assert_only_own_content_passes(world)


@pytest.mark.parametrize("flags", [[], ["--direct"]])
def test_a_killed_run_leaves_no_object_of_its_own_unrecorded(world, flags):
    prepare(world)
    live = Live(world, *flags)
    assert live.run(f"{COMMIT}; git gc -q") == ""
    live.process.signal(signal.SIGKILL)
    live.process.wait()
    world.sh("git repack -qadf")
    assert_only_own_content_passes(world)


@pytest.mark.parametrize("way", ["loose", "repacked"])
@pytest.mark.parametrize("mode", ["direct", "fork"])
def test_the_sweep_and_a_forks_apply_record_objects(world, mode, way):
    prepare(world)
    if mode == "direct":
        inside(world, WAYS[way], "--direct")
    else:
        forked(world, WAYS[way])
        apply(world)
    assert_only_own_content_passes(world)


def test_an_index_that_is_changed_under_another_name_counts_for_nothing(world):
    prepare(world)
    live = Live(world)
    assert live.run(f"""{FAR}; from=$(echo /tmp/far/.git/objects/pack/*.idx)
        cp ${{from%idx}}pack .git/objects/pack; exec 7>draft
        ln draft .git/objects/pack/${{from##*/}}; cat $from >&7""") == ""
    live.process.signal(signal.SIGKILL)
    live.process.wait()
    assert_only_own_content_passes(world)


def test_what_the_repository_had_stays_its_own_when_it_is_written_again(world):
    prepare(world)
    inside(world, f"""git clone -q --no-local . copy; git clone -q --no-hardlinks . second
        id=$(git rev-parse other:.envrc); rm -f .git/objects/${{id:0:2}}/${{id:2}}
        echo own | git hash-object -w --stdin; {COMMIT}; git gc -q; cp -r .git/objects kept""")
    assert_only_own_content_passes(world)


def test_the_users_commit_during_a_run_stays_theirs_when_the_sandbox_packs_it(world):
    make_repository(world, "echo old >.envrc")
    live = Live(world)
    world.sh("echo own >y; git add y; git commit -qm own")
    live.settle()
    assert live.run(f"{COMMIT}; git gc -q") == ""
    live.end()
    assert_only_own_content_passes(world)


def test_the_work_trees_of_a_repository_share_the_record(world):
    prepare(world)
    world.sh("git worktree add -q ../linked other")
    inside(world, COMMIT, cwd=world.project.parent / "linked")
    assert_only_own_content_passes(world)


def test_a_repository_that_the_sandbox_made_has_no_content_of_its_own(world):
    inside(world, "git init -q --object-format=sha256 sub; cd sub; echo new >x; git add x")
    inside(world, "cp sub/x sub/.envrc")
    assert list(held(world)) == ["sub/.envrc"]


def test_accepted_content_passes_at_its_path_alone(world):
    prepare(world)
    inside(world, "git checkout -qb topic; echo new >.envrc; git commit -qam new")
    world.devbox("changes", "accept", "--all", check=True)
    for branch, content in ("main", "old\n"), ("topic", "new\n"):
        assert "held" not in inside(world, f"git checkout -q {branch}").stderr
        assert (world.project / ".envrc").read_text() == content
    inside(world, "cp .envrc .mcp.json")
    assert list(held(world)) == [".mcp.json"]


def test_storing_the_users_uncommitted_version_does_not_expose_it(world):
    prepare(world)
    world.sh("echo mine >.envrc")
    inside(world, "git hash-object -w .envrc")
    assert "held" not in inside(world, "echo mine >.envrc").stderr
    inside(world, "git checkout -q .envrc")
    assert (world.project / ".envrc").read_text() == "mine\n"
