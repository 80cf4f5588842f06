"""`devbox undo`: what a run has destroyed comes back, and what others did since stays."""

import json
import os
import random
import re
import signal
import sqlite3
import stat

import pytest

from faults import Clock, Disk, kill, project_state
from harness.process import wait_until
from projects import PLANT, Live, held, inside, make_repository
from random_files import SEEDS, Worker, random_operation


def tree(top, without=()):
    """The mode and the content of all below `top`."""
    found = {}
    for path in top.rglob("*"):
        name, mode = str(path.relative_to(top)), path.lstat().st_mode
        if not name.startswith(without):
            found[name] = oct(mode), (path.read_bytes() if stat.S_ISREG(mode) else
                                      os.readlink(path) if stat.S_ISLNK(mode) else None)
    return found


def undo(world, *words, status=0):
    result = world.devbox("undo", "--yes", *words)
    assert result.returncode == status, result.stdout + result.stderr
    return result


def id_to_take_back(result):
    return re.search(r"to take this back: devbox undo --run (\S+)", result.stderr)[1]


def recorded(world, *words):
    lines = world.devbox("changes", "--json", *words, check=True).stdout.splitlines()
    return [json.loads(line) for line in lines]


def settings(world, **keys):
    world.write(world.home / ".config/devbox/config.json", json.dumps({"undo": keys}))


def make_work(world):
    make_repository(world, "mkdir src; seq 50 >src/a.c; seq 9 >src/b.c; echo '*.log' >.gitignore")
    world.sh("""git checkout -qb topic; echo t >topic; git add topic; git commit -qm topic
                git checkout -q main; echo stashed >>file; git stash -q
                echo staged >>src/a.c; git add src/a.c; echo unstaged >>src/b.c
                echo idea >notes.txt; echo ignored >run.log; ln -s src/a.c link""")


GIT_STATE = "git fsck; git status -s --ignored; git stash list; git log --all --format='%H %d'"


@pytest.mark.both_backends
def test_uncommitted_work_a_stash_and_a_branch_come_back(world):
    make_work(world)
    state, before = world.sh(GIT_STATE).stdout, tree(world.project)

    said = inside(world, "git reset -q --hard; git clean -qfdx; rm -rf .git").stderr
    assert ("the run removed .git, notes.txt, run.log" in said
            and "to restore: devbox undo" in said)
    assert not (world.project / ".git/HEAD").exists()

    shown = undo(world).stdout
    assert "restore  notes.txt" in shown and "restore  .git/ (" in shown
    assert tree(world.project) == before
    assert world.sh(GIT_STATE).stdout == state
    assert held(world) == {} and inside(world, GIT_STATE).stdout == state


def test_a_look_with_git_on_the_host_is_no_later_change(world):
    make_work(world)
    state = world.sh(GIT_STATE).stdout
    said = inside(world, "git reset -q --hard; git stash drop -q; git branch -qD topic").stderr
    assert ("the run removed branch topic, the stash, and discarded uncommitted changes to "
            "src/b.c; to restore") in said
    index = world.project / ".git/index"
    inode = index.stat().st_ino
    world.sh("touch .gitignore; git status -s")
    assert index.stat().st_ino != inode
    inside(world, "touch .gitignore; git status -s")

    undo(world)
    assert world.sh(GIT_STATE).stdout == state


def test_an_emptied_file_is_named_unless_git_has_it(world):
    make_work(world)
    assert "the run emptied notes.txt; to" in inside(world, ": >notes.txt; : >file").stderr


def test_everyday_work_ends_without_a_word(world):
    make_work(world)
    assert inside(world, """echo more >>src/b.c; sed -i s/1/one/ src/a.c; echo x >new; rm new
                            git mv file renamed; git commit -qam next; git checkout -q topic
                            git checkout -q main; git gc -q; mv notes.txt n; rm src/a.c
                            mkdir node_modules; echo x >node_modules/x""").stderr == ""


def test_it_shows_what_it_will_do_and_asks(world):
    world.write("a", "old")
    inside(world, "echo new >a; mkdir made; touch made/1 made/2")
    after = tree(world.project)

    refused = world.devbox("undo")
    assert refused.returncode == 2 and "--yes" in refused.stderr
    planned = world.devbox("undo", "--dry-run", check=True).stdout.splitlines()
    assert planned[0].endswith(" (bash):")
    assert planned[1:] == ["  restore  a", "  remove   made/ (2 files)"]
    for answer in "ny":
        assert tree(world.project) == after
        terminal = world.terminal("devbox", "undo")
        terminal.expect("Go ahead")
        terminal.sendline(answer)
        terminal.read()
    assert tree(world.project) == {"a": ("0o100644", b"old")}
    assert "nothing is left to undo" in undo(world).stderr


def test_paths_choose_the_files_and_the_run(world):
    world.sh("mkdir -p d/e; for f in a b d/e/1 d/e/2 old; do echo $f >$f; done")
    before = tree(world.project)
    inside(world, "rm -r a b d; mv old new")
    inside(world, "echo x >later")

    undo(world, "d/e/1", "a")
    assert sorted(tree(world.project)) == ["a", "d", "d/e", "d/e/1", "later", "new"]
    undo(world, "new")
    undo(world, "d/", "./b")
    assert tree(world.project, "later") == before
    assert "no recorded run has changed typo" in undo(world, "typo", status=2).stderr
    assert "no changes of a run 99 are" in undo(world, "--run", "99", status=2).stderr


def test_what_anyone_changed_afterwards_stays(world):
    world.sh("for f in edited removed moved fine deleted; do echo old >$f; done")
    inside(world, """for f in edited fine deleted; do echo run >$f; done; rm removed
                     mv moved there; mkdir made; echo run | tee made/own >made/taken""")
    world.sh("for f in edited removed there made/taken made/extra; do echo mine >>$f; done; "
             "rm deleted")
    later = tree(world.project, ("fine", "made/own"))

    result = undo(world, status=1)
    assert "skip     edited: it has changed since" in result.stdout and "--force" in result.stderr
    assert tree(world.project) == {**later, "fine": ("0o100644", b"old\n")}

    forced = undo(world, "--force", "edited", "deleted")
    assert (world.project / "edited").read_text() == "old\n"
    undo(world, "--run", id_to_take_back(forced))
    assert tree(world.project, "fine") == later


def test_the_users_edit_during_a_run_is_what_comes_back(world):
    world.sh("echo 0 >a; echo 0 >log")
    live = Live(world)
    live.run("echo 1 >a; echo 1 >made; exec 7>>log; echo run >&7")
    world.sh("echo mine >>a; echo mine >>made; echo mine >>log")
    live.run("echo 2 >a; rm made; echo again >&7")
    live.end()

    undo(world)
    assert {name: content for name, (_, content) in tree(world.project).items()} == {
        "a": b"1\nmine\n", "made": b"1\nmine\n", "log": b"0\nrun\nmine\n"}


def test_the_hosts_write_to_a_file_that_is_open_inside_stays(world):
    world.write("log", "0\n")
    live = Live(world)
    live.run("exec 7>>log; echo run >&7")
    world.sh("echo mine >>log")
    live.end()
    undo(world, status=1)
    assert (world.project / "log").read_text() == "0\nrun\nmine\n"


def test_a_live_run_and_a_killed_one_can_be_undone(world):
    world.sh("echo a >a; echo b >b; echo c >c")
    before = tree(world.project)
    live = Live(world)
    live.run("rm a")
    assert "still going" in undo(world).stderr
    live.settle()
    assert live.run("cat a; exec 7>c; echo x >&7") == "a\n"
    wait_until(lambda: [each for each in recorded(world)
                        if each["path"].endswith("/c") and each["state"] == "undoable"])
    live.run("rm a b")
    os.kill(live.server, signal.SIGKILL)
    assert live.process.wait() == 125
    undo(world)
    assert tree(world.project) == before


def test_commits_that_the_user_built_on_stay_whole(world):
    make_repository(world)
    inside(world, "git checkout -qb agent; echo two >file; git commit -qam agent")
    world.sh("echo x >mine; git add mine; git commit -qm mine")
    assert "the repository has been used since" in undo(world, status=1).stdout
    assert world.sh("git fsck --strict; git log --format=%s").stdout == "mine\nagent\nfirst\n"

    inside(world, "git init -q own; git init -q used")
    world.sh("cd used; git commit -q --allow-empty -m mine")
    undo(world, status=1)
    assert not (world.project / "own").exists()
    assert world.sh("git -C used log --format=%s").stdout == "mine\n"


@pytest.mark.parametrize("run, later", [
    ("git gc -q", "git commit -q --allow-empty -m mine; git gc -q"),
    ("git branch -qD topic", "git branch topic main; git pack-refs --all"),
    ("git branch new", "git checkout -q new"),
    ("git checkout -q topic", "git branch -qD main"),
    ("git worktree add -q tree", "git -C tree commit -q --allow-empty -m mine")])
def test_later_work_with_git_stays_whole(world, run, later):
    make_repository(world)
    world.sh("git checkout -qb topic; git commit -q --allow-empty -m topic; git checkout -q main")
    inside(world, run)
    # Files get their times from a coarse clock.
    world.sh("touch ~/a; until touch ~/b; [ ~/b -nt ~/a ]; do :; done; " + later)
    look = "git fsck; git log -1; git show-ref; git worktree list"
    state = world.sh(look).stdout
    assert "the repository has been used since" in undo(world, status=1).stdout
    assert world.sh(look).stdout == state


def test_no_branch_comes_back_without_its_commit(world):
    make_work(world)
    inside(world, "git branch -qD topic")
    world.sh("git reflog expire --expire=now --all; git gc -q --prune=now")
    assert "the repository has been used since" in undo(world, status=1).stdout
    assert world.sh("git fsck; git gc -q; git branch").stdout == "* main\n"


def test_a_removed_directory_is_named_once(world):
    world.sh("mkdir -p data/raw; echo x | tee data/raw/{1..20} >try-shm")
    before = tree(world.project)
    assert "the run removed data/, try-shm; to" in inside(world, "rm -r data try-shm").stderr
    undo(world)
    assert tree(world.project) == before


def test_dependencies_that_moved_along_are_named_as_left_out(world):
    world.write("old/node_modules/x", "x")
    inside(world, "mv old new")
    assert "left out: old/node_modules/" in undo(world).stderr


@pytest.mark.parametrize("setting", ["", "GIT_INDEX_VERSION=4", "GIT_DEFAULT_HASH=sha256"])
def test_an_editors_look_with_git_during_a_run_is_no_change(world, setting):
    world.sh(f"""export A=1 {setting}; git init -q
                 git config user.name a; git config user.email a@b
                 echo 1 >a; git add a; git commit -qm first; echo 2 >a; git add a; echo 3 >a""")
    state = world.sh(GIT_STATE + "; git diff --cached").stdout
    live = Live(world)
    live.run("echo new >b; git add .; git commit -qm one")
    world.sh("touch -d '1 hour ago' a; git status")
    live.settle()
    live.run("git rm -q b; git commit -qm two")
    live.end()
    undo(world)
    assert world.sh("git status -s").stdout == "MM a\n"
    assert world.sh(GIT_STATE + "; git diff --cached").stdout.endswith(state)


def test_the_command_at_exit_names_its_run_if_another_began_later(world):
    world.write("notes", "work")
    terminal = world.terminal("devbox", "run", "sh", "-c", "rm notes; echo gone; read line")
    terminal.expect("gone")
    inside(world, "echo x >other")
    terminal.sendline("")
    terminal.expect(r"to restore: devbox undo --run ([-0-9a-f]{22})")
    undo(world, "--run", terminal.match[1])
    assert sorted(tree(world.project)) == ["notes", "other"]


def test_a_diff_shows_none_of_the_users_secrets(world):
    make_repository(world)
    world.sh("git remote add origin https://me:real-token-1@example.com/x")
    inside(world, "git config user.name agent; echo API_KEY= >.env; echo own >.env.local")
    world.write(".env", "API_KEY=real-token-2\n")
    shown = world.devbox("changes", "diff", ".", ".git/config", check=True).stdout
    assert "name = agent" in shown and "+own" in shown and "The content is masked" in shown
    assert "real-token" not in shown


def test_a_database_in_use_is_not_taken_apart(world):
    path = world.project / "shop.db"
    program = ("import sqlite3; c = sqlite3.connect('shop.db'); "
               "c.execute('pragma journal_mode=wal'); c.execute('%s'); c.commit(); c.close()")
    world.run("python3", "-c", program % "create table t as select 1 n", check=True)
    before = tree(world.project)
    world.devbox("run", "python3", "-c", program % "delete from t", check=True)
    undo(world)
    assert tree(world.project) == before

    world.devbox("run", "python3", "-c", program % "delete from t", check=True)
    database = sqlite3.connect(path)
    with database:
        database.execute("insert into t values (2)")
    assert "the database has been used since" in undo(world, status=1).stdout
    assert database.execute("select n from t").fetchall() == [(2,)]
    database.close()


def test_dependency_and_build_directories_are_left_out(world):
    make_repository(world, """mkdir -p tools/{build,node_modules}
                              echo source | tee tools/build/run.sh >tools/node_modules/fixture""")
    world.sh("""printf 'build/\\r\\n/dist\\n' >.gitignore; mkdir -p new/{build,dist}
                echo '!build' >new/.gitignore; echo work | tee new/build/a >new/dist/a""")
    before = tree(world.project)
    world.sh("mkdir node_modules build dist; echo x | tee node_modules/x dist/a >build/a.o")
    inside(world, "rm -r node_modules build dist tools new/*")
    assert "left out: build/, dist/, node_modules/" in undo(world).stderr
    assert tree(world.project) == before


@pytest.mark.parametrize("script", [
    "mkdir node_modules; mv d node_modules; echo >node_modules/d/a; rm -r node_modules",
    "mkdir node_modules; ln d/a node_modules; echo >node_modules/a; rm -r node_modules",
    "cp -p d/a t; echo WORK >d/a; touch -r t d/a; rm t",
    "chmod 200 d/a; echo >d/a; chmod 0 d/a d",
    "exec 7<d/a; rm d/a; echo x >/dev/fd/7",
    "mv d e; mv e/a d; mkdir e/a",
    "python3 -c 'import mmap; mmap.mmap(7, 0)[0] = 0' 7<>d/a",
    "fallocate -p -l 2 d/a"])
def test_no_detour_loses_a_file(world, script):
    world.write("d/a", "work\n")
    before = tree(world.project)
    inside(world, script)
    undo(world)
    assert tree(world.project) == before


def test_a_write_through_one_name_is_undone_under_all(world):
    world.sh("mkdir d node_modules; echo one >a; ln a d/b; echo two >c; ln c node_modules/c")
    before = tree(world.project, "node_modules")
    inside(world, "echo x >a; rm a; echo x >node_modules/c")
    undo(world)
    assert tree(world.project, "node_modules") == before
    assert (world.project / "a").samefile(world.project / "d/b")


def test_no_link_leads_undo_out_of_the_project(world):
    world.write("d/a", "work")
    outside = world.write(world.home / "outside/b", "mine").parent
    inside(world, "rm d/a; echo x >d/b")
    inside(world, f"rm -r d; ln -s {outside} d")
    world.devbox("changes", "accept", "d", check=True)
    first = recorded(world)[-1]["run"]
    assert "a directory above it is a link" in undo(world, "--run", first, "--force",
                                                    status=1).stderr
    assert sorted(tree(outside)) == ["b"]


HOOK = "mkdir -p {0}; echo true >{0}/{1}; chmod +x {0}/{1}"
# What the user has, how a run takes the guard away, and the file that is ordinary from then on.
DISARMED = {
    "link": (HOOK.format("tools", "env") + "; ln -s tools/env .envrc", "git rm -q .envrc",
             "tools/env"),
    "link to a directory": (HOOK.format("editor", "tasks.json") + "; ln -s editor .vscode",
                            "git rm -q .vscode", "editor/tasks.json"),
    "hooks of a repository": (
        "echo sub >.gitignore; git init -q sub; git -C sub config core.hooksPath checks;"
        + HOOK.format("sub/checks", "pre-commit"), "rm -rf sub/.git", "sub/checks/post-commit"),
    "bare repository": ("echo bare >.gitignore; git init -q --bare bare;"
                        + HOOK.format("bare/hooks", "update"), "rm -r bare/refs",
                        "bare/hooks/update"),
}


def disarm(world, kind):
    """Returns the run's id."""
    make_repository(world, DISARMED[kind][0])
    inside(world, DISARMED[kind][1])
    return recorded(world)[0]["run"]


@pytest.mark.parametrize("kind, flags", [*((kind, []) for kind in DISARMED),
                                         ("link", ["--direct"])])
def test_undo_does_not_make_the_host_run_what_a_later_run_wrote(world, kind, flags):
    first, file = disarm(world, kind), DISARMED[kind][2]
    inside(world, f"echo {PLANT} >{file}", *flags)
    before = tree(world.project)
    assert PLANT in (world.project / file).read_text()

    for words in [], ["--force"], ["--dry-run"]:
        said = undo(world, "--run", first, *words, status=1).stderr
        assert f"the host would run {file}" in said and "--accept" in said
    assert tree(world.project) == before

    if flags:
        undo(world, "--run", first, "--accept")
    else:
        undo(world)
        undo(world, "--run", first)
    assert world.sh("git status -s").stdout == (f" M {file}\n" if flags else "")


@pytest.mark.parametrize("policy", ["{", '{"network": {"allow": ["example.com"]}}'],
                         ids=["malformed", "untrusted"])
def test_undo_works_and_checks_without_the_projects_policy(world, policy):
    first = disarm(world, "link")
    inside(world, f"echo {PLANT} >tools/env")
    world.write(".devbox.json", policy)
    assert world.devbox("run", "true").returncode != 0
    assert "would run tools/env" in undo(world, "--run", first, status=1).stderr
    undo(world)
    undo(world, "--run", first)
    assert (world.project / ".envrc").read_text() == "true\n"


def test_undo_brings_no_sandboxs_content_to_a_file_that_is_guarded_again(world):
    first = disarm(world, "link")
    inside(world, f"echo {PLANT} >tools/env")
    second = id_to_take_back(undo(world))
    undo(world, "--run", first)
    assert "would run tools/env" in undo(world, "--run", second, status=1).stderr
    assert (world.project / ".envrc").read_text() == "true\n"


def test_builds_notice_what_is_restored(world):
    make_repository(world, "printf 'build/out: file\\n\\tmkdir -p build; cp file $@\\n' >Makefile")
    world.write(".gitignore", "build\n")
    world.sh("touch -d '1 hour ago' file")
    inside(world, "echo two >file; make -s; touch -d '1 minute ago' build/out")
    undo(world)
    assert world.sh("make -s; cat build/out").stdout == "one\n"


def test_held_changes_are_reset_and_come_back(world):
    inside(world, "echo first >.envrc")
    inside(world, "echo second >.envrc; echo {} >.mcp.json")
    result = undo(world)
    assert held(world) == {".envrc": "held"} and inside(world, "cat .envrc").stdout == "first\n"
    undo(world, "--run", id_to_take_back(result))
    assert inside(world, "cat .envrc .mcp.json").stdout == "second\n{}\n"
    assert tree(world.project) == {}


def test_holes_and_attributes_survive_another_file_system(world):
    (world.home / ".local/state").mkdir(parents=True, exist_ok=True)
    Disk(world.home / ".local/state")
    world.sh("truncate -s 1G sparse; echo end >>sparse; mkfifo pipe")
    os.setxattr(world.project / "sparse", "user.note", b"kept")
    inside(world, "rm sparse pipe")
    undo(world)
    status = (world.project / "sparse").stat()
    assert status.st_size == 2**30 + 4 and status.st_blocks < 100
    assert os.getxattr(world.project / "sparse", "user.note") == b"kept"
    assert (world.project / "pipe").is_fifo()


def test_a_run_says_at_once_what_it_cannot_keep(world):
    settings(world, max_size="4M")
    world.sh("head -c 3500k /dev/urandom >data; echo x >source; head -c 9M /dev/zero >log")
    live = Live(world)
    live.run("rm data")
    wait_until(lambda: "undo cannot keep the old data: it is past undo.max_size"
               in live.process.stderr)
    live.run("rm source; echo line >>log; mv log log.1")
    live.end()
    assert "skip     data: its old content could not be kept" in undo(world, status=1).stdout
    assert {name: len(content) for name, (_, content) in tree(world.project).items()} == {
        "source": 2, "log": 9 << 20}


def test_old_runs_go_by_size_and_by_age(world):
    settings(world, max_size="1M", keep_days=3)
    for name in "abc":
        world.write(name, os.urandom(400_000))
        inside(world, f"rm {name}")
    assert [os.path.basename(each["path"]) for each in recorded(world)] == ["c", "b"]
    world.run(*Clock(world, days=4).prefix, "devbox", "run", "true", check=True)
    assert recorded(world) == []


def test_it_can_be_turned_off_and_cleaned_and_knows_direct_runs(world):
    world.sh("echo x | tee a b >c")
    inside(world, "rm a")
    inside(world, "rm b", "--direct")
    assert "with --direct" in undo(world, status=2).stderr
    world.devbox("clean", "undo", check=True)
    settings(world, max_size=0)
    inside(world, "rm c")
    assert recorded(world) == [] and not list((project_state() / "undo").iterdir())


def test_a_killed_undo_is_finished_by_the_next(world):
    for number in range(1500):
        world.write(f"{'abc'[number % 3]}/{number}", f"{number}\n")
    before = tree(world.project)
    inside(world, "rm -r a; mv b moved; for f in c/*; do echo x >$f; done; cp -r c made")
    for sign in ("a", "b/4", "a/300", "c/101"):
        process = world.start("devbox", "undo", "--yes")
        path = world.project / sign
        while process.pid in world.processes() and not (
                path.exists() and (path.is_dir() or path.read_text() != "x\n")):
            pass
        kill(process.pid, signal.SIGKILL)
        process.wait()
    undo(world)
    assert tree(world.project) == before


@pytest.mark.parametrize("seed", SEEDS)
def test_random_runs_are_undone_one_by_one_and_redone(world, seed):
    chance = random.Random(seed)
    states = []
    for sandbox in [()] + [("devbox", "run")] * 4:
        worker = Worker(world, world.project, *sandbox)
        for _ in range(chance.choice([30, 100, 300]) if sandbox else 300):
            worker.do(random_operation(chance))
        # So that each run has a record.
        worker.do(["save", f"run {len(states)}", "w", "x"])
        worker.end()
        states.append(tree(world.project))
    undone = []
    for number in (4, 3, 2, 1):
        run = recorded(world, "--run", "last")[0]["run"] if number == 4 else next(
            each["run"] for each in recorded(world) if each["path"].endswith(f"run {number}"))
        undone.append(id_to_take_back(undo(world, "--run", run)))
        assert tree(world.project) == states[number - 1]
    for number, run in enumerate(reversed(undone), 1):
        undo(world, "--run", run)
        assert tree(world.project) == states[number]
