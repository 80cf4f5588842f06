"""A fork's commits end on a branch, and merge with the host's as git would."""

import contextlib
import shutil
from pathlib import Path

import pytest

from forks import apply, diff, fork_directory, forked, names, tree_of
from harness import World, conda
from harness.recent_git import world_with_recent_git
from projects import PLANT, PLANTED, SECRET, Live, held, inside, make_repository

COMMIT = "echo {0} >{0}; git add {0}; git commit -qm {0}"
LINES = "".join(f"{number}\n" for number in range(1, 21))
FORMATS = ["files", "reftable"] if conda.is_available() else ["files"]
both_formats = pytest.mark.parametrize("world", FORMATS, indirect=True)


@pytest.fixture
def world(request):
    form = getattr(request, "param", "files")
    with contextlib.closing(world_with_recent_git() if form == "reftable" else World()) as made:
        made.env["GIT_DEFAULT_REF_FORMAT"] = form
        # Or a commit on the host goes on writing in the background.
        made.env.update(GIT_CONFIG_COUNT="1", GIT_CONFIG_KEY_0="maintenance.autoDetach",
                        GIT_CONFIG_VALUE_0="false")
        make_repository(made, "seq 20 >lines")
        assert (made.project / ".git/reftable").exists() == (form == "reftable")
        yield made


def out(world, script, **options):
    return world.sh(script, **options).stdout


def subjects(world, revision="HEAD", **options):
    return set(out(world, f"git log --format=%s {revision}", **options).splitlines())


def assert_sound(world, status="", **options):
    checked = world.sh("git fsck --no-dangling; git status --short", **options)
    assert (checked.stdout, checked.stderr) == (status, "")


@both_formats
@pytest.mark.parametrize("in_fork, on_host", [("", ""), ("git gc -q", ""), ("", "git gc -q"),
                                              ("git gc -q --prune=now", "git gc -q")])
def test_commits_on_both_sides_are_merged(world, in_fork, on_host):
    forked(world, f"sed -i s/^2$/fork/ lines; git add lines; {COMMIT.format('forks')}; {in_fork}")
    world.sh(f"sed -i s/^19$/host/ lines; git add lines; {COMMIT.format('hosts')}; {on_host}")
    assert forked(world, "git log --format=%s").stdout == "forks\nfirst\n"
    shown = diff(world)
    assert "+fork\n" in shown and "-host" not in shown and "# main: merges" in shown
    assert " .git/" not in shown and "a/.git/" not in shown

    assert "main: merges" in apply(world).stderr

    assert subjects(world) == {"Merge the fork try", "forks", "hosts", "first"}
    assert out(world, "git log -1 '--format=%an %ae'; git branch") == (
        "Tess tess@example.com\n* main\n")
    assert out(world, "cat lines") == LINES.replace("\n2\n", "\nfork\n").replace("19", "host")
    assert_sound(world)


@both_formats
def test_commits_that_conflict_go_to_a_branch_that_git_can_merge(world):
    forked(world, f"""echo fork >file; mkdir new; touch new/a; git add .; {COMMIT.format('forks')}
                      git gc -q; echo draft >uncommitted""")
    world.sh("echo host >file; git commit -qam hosts")
    before = tree_of(world.project)

    refusal = world.devbox("fork", "apply")
    assert refusal.returncode == 1 and tree_of(world.project) == before
    assert "too: file\n" in refusal.stderr and "branch devbox/try" in refusal.stderr
    said = apply(world, "--skip-conflicts").stderr

    assert "git merge devbox/try" in said and "mv -T" not in said
    assert subjects(world, "main") == {"hosts", "first"}
    assert subjects(world, "devbox/try") == {"forks", "first"}
    assert_sound(world, "?? uncommitted\n")
    assert not (world.project / "new").exists()
    assert "Merge conflict in file" in world.run("git", "merge", "devbox/try").stdout


@both_formats
def test_forks_that_run_side_by_side_do_not_undo_each_other(world):
    one, two = (Live(world, f"--fork={name}", "--fork-project") for name in ("one", "two"))
    assert two.run("touch file; git status --short") == ""
    one.run(COMMIT.format("ones"))
    one.end()
    world.devbox("fork", "apply", "one", check=True)
    world.sh("git gc -q")
    two.settle()
    assert two.run(COMMIT.format("twos") + "; git log --format=%s") == "twos\nfirst\n"
    two.end()

    world.devbox("fork", "apply", "two", check=True)

    assert out(world, "git ls-files").split() == ["file", "lines", "ones", "twos"]
    assert_sound(world)


@both_formats
def test_the_forks_own_branch_arrives_and_the_host_stays_on_the_one_it_moved(world):
    forked(world, f"git switch -qc topic; {COMMIT.format('forks')}")
    world.sh(COMMIT.format("hosts"))
    assert "git merge topic" in apply(world).stderr
    assert out(world, "git status -sb") == "## main\n"
    world.sh("git merge -q --no-edit topic")
    assert {"forks", "hosts"} < subjects(world)


def test_work_on_top_of_a_branch_that_stays_apart_is_a_conflict(world):
    forked(world, f"git switch -qc topic; {COMMIT.format('forks')}; echo more >>forks")
    world.sh(COMMIT.format("hosts"))
    assert "not committed on topic: forks" in world.devbox("fork", "apply").stderr
    said = apply(world, "--skip-conflicts").stderr
    [line] = [line for line in said.splitlines() if "mv -T" in line]
    world.sh("git merge -q --no-edit topic; " + line.partition("the fork's: ")[2])
    assert out(world, "cat forks") == "forks\nmore\n"


@both_formats
def test_each_reference_is_merged_by_itself(world):
    world.sh("git branch both; git branch old; git branch hosts-old; git pack-refs --all")
    move = "git branch -f both $(git commit-tree -p HEAD -m {} HEAD^{{tree}})"
    forked(world, f"""{move.format('forks')}; git branch -qD old; git tag -am tag v1
        for name in a b; do echo $name >file; git stash -qm $name; done
        git branch clash; git switch -qc topic; {COMMIT.format('topic')}; git gc -q""")
    world.sh(f"""{move.format('hosts')}; git branch -qD hosts-old; git branch clash/below
        echo c >file; git stash -qm c; git pack-refs --all""")

    apply(world)

    assert out(world, "git for-each-ref --format='%(refname:short) %(subject)' refs/heads refs/tags"
               ).splitlines() == ["both hosts", "clash/below first", "devbox/try-both forks",
                                  "devbox/try-clash first", "main first", "topic topic", "v1 tag"]
    assert out(world, "git stash list --format=%s; git branch --show-current") == (
        "On main: b\nOn main: a\nOn main: c\ntopic\n")
    assert_sound(world)


@both_formats
@pytest.mark.parametrize("on_host", ["true", COMMIT.format("hosts")])
def test_commits_on_a_detached_head_get_a_branch(world, on_host):
    forked(world, f"git switch -q --detach; {COMMIT.format('forks')}")
    world.sh(on_host)
    apply(world)
    assert subjects(world, "devbox/try") == {"forks", "first"}
    assert_sound(world)


@both_formats
def test_a_linked_work_tree_merges_on_its_own_branch(world):
    linked = world.home / "linked"
    world.sh(f"git worktree add -qb topic {linked}")
    forked(world, COMMIT.format("forks"), cwd=linked)
    world.sh(f"{COMMIT.format('mains')}; cd {linked}; {COMMIT.format('hosts')}")
    apply(world, cwd=linked)
    assert subjects(world, "topic") == {"Merge the fork try", "forks", "hosts", "first"}
    assert subjects(world, "main") == {"mains", "first"}
    assert_sound(world, cwd=linked)
    assert_sound(world)


@both_formats
def test_a_fork_of_the_first_format_keeps_its_commits(world):
    forked(world, COMMIT.format("forks") + "; git gc -q")
    for lower in fork_directory(world).glob("*/lower"):
        shutil.rmtree(lower)
    world.sh(COMMIT.format("hosts") + "; git gc -q")
    apply(world)
    assert {"forks", "hosts"} < subjects(world)
    assert_sound(world)


@pytest.mark.parametrize("renames", ["fork", "host"])
def test_a_change_follows_the_other_sides_rename(world, renames):
    world.sh("mkdir old; git mv lines old; git commit -qm moved")
    rename = "git mv old new; git commit -qm rename"
    edit = "sed -i s/^2$/two/ old/lines; git commit -qam edit"
    forked(world, rename if renames == "fork" else edit)
    world.sh(edit if renames == "fork" else rename)
    apply(world)
    assert out(world, "ls; sed -n 2p new/lines") == "file\nnew\ntwo\n"
    assert_sound(world)


def test_changes_that_nobody_committed_merge_too(world):
    world.sh("echo 'file merge=union' >.gitattributes")
    forked(world, "sed -i s/^2$/fork/ lines; chmod +x lines; echo fork >>file")
    world.sh("sed -i s/^19$/host/ lines; echo host >>file")
    assert names(world) == ["M file  (merged)", "M lines  (merged)"]
    apply(world)
    assert out(world, "test -x lines; grep [a-z] lines; cat file") == (
        "fork\nhost\none\nhost\nfork\n")


def test_what_the_host_has_staged_stays_staged(world):
    forked(world, COMMIT.format("forks"))
    world.sh("echo hosts >hosts; git add hosts")
    apply(world)
    assert subjects(world) == {"forks", "first"}
    assert_sound(world, "A  hosts\n")


def test_a_reset_in_the_fork_does_not_undo_the_hosts_commit(world):
    forked(world, COMMIT.format("forks"))
    world.sh(f"echo host >file; git add file; {COMMIT.format('hosts')}")
    forked(world, "git reset -q --hard; git clean -qf")
    apply(world)
    assert out(world, "cat file hosts forks") == "host\nhosts\nforks\n"
    assert_sound(world)


def test_a_repository_that_the_fork_made_anew_takes_no_branch_away(world):
    world.sh("git branch other")
    forked(world, "rm -rf .git; git init -q; git add .; git commit -qm anew")
    apply(world, "--skip-conflicts")
    assert out(world, "git branch --format='%(refname:short) %(subject)'") == (
        "devbox/try anew\nmain first\nother first\n")
    assert_sound(world)


def test_a_fork_without_changes_follows_the_host(world):
    forked(world, "touch file; git status")
    world.sh(COMMIT.format("hosts"))
    assert forked(world, "git status -s; git log -1 --format=%s").stdout == "hosts\n"


def test_a_submodules_commits_merge_in_its_own_repository(world):
    world.sh("git clone -q . ../library; git submodule add -q ../library; git commit -qm library")
    forked(world, f"cd library; {COMMIT.format('forks')}")
    world.sh(f"cd library; {COMMIT.format('hosts')}")
    assert "library, main: merges" in apply(world).stderr
    assert {"forks", "hosts"} < subjects(world, cwd=world.project / "library")
    assert_sound(world, cwd=world.project / "library")


@pytest.mark.parametrize("setting", ["git update-index --index-version 4",
                                     "git update-index --split-index",
                                     "rm -rf .git; git init -q --object-format=sha256; git add ."
                                     "; git commit -qm first"])
def test_any_format_of_index_and_objects_merges(world, setting):
    world.sh(setting)
    forked(world, COMMIT.format("forks"))
    world.sh(COMMIT.format("hosts"))
    apply(world)
    assert {"forks", "hosts"} < subjects(world)
    assert_sound(world)


def test_a_merge_runs_nothing_of_the_repository_and_lifts_no_guard(world):
    world.sh(f"echo KEY={SECRET} >.env; echo .env >.gitignore; git add .; git commit -qm ignore")
    forked(world, """sed -i s/^2$/fork/ lines; echo PLANTED >.envrc; echo A=1 >>.env
                     git add .; git commit -qm forks""")
    world.sh(f"""sed -i s/^19$/host/ lines; git commit -qam hosts; echo B=2 >>.env
        echo '* merge=own filter=own' >.gitattributes
        for key in merge.own.driver filter.own.clean core.fsmonitor; do
          git config $key '{PLANT}; touch {world.project}/.git/ran /host/ran'; done""")
    for hook in "reference-transaction", "post-index-change", "post-merge":
        world.write(f".git/hooks/{hook}", f"#!/bin/sh\n{PLANT}; touch $GIT_DIR/ran\n", 0o755)

    assert SECRET not in diff(world)
    apply(world, "--skip-conflicts")

    assert not PLANTED.exists() and not (world.project / ".git/ran").exists()
    assert {"forks", "hosts"} < subjects(world)
    assert not (world.project / ".envrc").exists() and ".envrc" in held(world)
    assert (world.project / ".env").read_text() == f"KEY={SECRET}\nB=2\n"


def test_an_apply_that_git_refuses_can_be_repeated(world):
    forked(world, f"sed -i s/^2$/fork/ lines; git add lines; {COMMIT.format('forks')}")
    world.sh(f"sed -i s/^19$/host/ lines; git add lines; {COMMIT.format('hosts')}")
    lock = world.write(".git/refs/heads/main.lock", "")
    assert "apply it again" in world.devbox("fork", "apply").stderr
    lock.unlink()
    apply(world)
    assert {"forks", "hosts"} < subjects(world)
    assert_sound(world)


def test_a_work_tree_that_the_fork_cannot_see_is_not_pruned(world):
    world.sh("git worktree add -q ../linked; git worktree add -q ../gone; rm -r ../gone")
    forked(world, "git worktree prune")
    apply(world)
    assert out(world, "git -C ../linked status -sb; ls .git/worktrees") == "## linked\nlinked\n"


@both_formats
@pytest.mark.parametrize("command", ["git mv src lib", "git -C src mv -v -- ../src/ ../lib",
                                     "bash -lc 'git mv src lib'"])
def test_git_moves_a_directory(world, command):
    world.sh("mkdir -p src/inner; touch src/a src/inner/b; git add .; git commit -qm src")
    result = forked(world, f"{command} >/dev/null; git commit -qm moved; git status -s; ls")
    assert result.stdout == "file\nlib\nlines\n"
    apply(world)
    assert out(world, "git ls-files lib; ls") == "lib/a\nlib/inner/b\nfile\nlib\nlines\n"
    assert_sound(world)


def test_apply_takes_paths_and_the_fork_keeps_the_rest(world):
    forked(world, """mkdir -p new/deep; touch new/deep/a new/b; sed -i s/^2$/fork/ lines
                     rm file; git add .; git commit -qm forks""")
    world.sh("sed -i s/^19$/host/ lines")
    for path in "nowhere", ".git/index":
        assert "no change to apply at" in world.devbox("fork", "apply", "try", path).stderr

    assert "try stays" in apply(world, "deep", "../lines", cwd=Path(
        world.write("new/own", "").parent)).stderr

    assert out(world, "grep [a-z] lines; find file new -type f | sort") == (
        "fork\nhost\nfile\nnew/deep/a\nnew/own\n")
    assert subjects(world) == {"first"}
    assert [line for line in names(world) if line[0] != "#"] == ["D file", "A new/b"]
    forked(world, "sed -i s/^10$/later/ lines")
    apply(world)
    assert out(world, "grep [a-z] lines") == "fork\nlater\nhost\n"
    assert subjects(world) == {"forks", "first"}
    assert_sound(world, " M lines\n?? new/own\n")
    assert inside(world, "ls").stdout == "lines\nnew\n"
