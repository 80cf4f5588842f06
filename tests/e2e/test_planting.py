"""Nothing that a sandbox leaves behind runs on the host."""

import os
import signal

import pytest

from faults import kill
from harness import wait_until
from projects import PLANT, PLANTED, Live, held, inside, make_repository, unmounted

GUARDED = [".envrc", ".mcp.json", ".claude/settings.json", ".claude/hooks/check.sh",
           "deep/er/.vscode/tasks.json", ".jj/repo/config.toml", ".git/hooks/pre-commit",
           ".githooks/pre-push", ".opencode/plugins/a.js", "opencode.json", ".pi/extensions/a.ts",
           ".codex/rules/a", "node_modules/x/.envrc", ".claude/agents/a.md", ".dir-locals.el",
           ".claude/skills/a/SKILL.md", ".devcontainer/devcontainer.json", "lefthook.yml",
           ".pre-commit-config.yaml", ".husky/pre-commit"]
HOOK = f"printf '#!/bin/sh\\n{PLANT}\\n' | install /dev/stdin"
MONITOR = f"config core.fsmonitor '{PLANT}; false'"
NESTED = "git init -q {0}; git -C {0} commit -q --allow-empty -m x; git add -f {0} 2>/dev/null; "
# What the sandbox does, and the user's later command that would run it.
ATTACKS = {
    "hook": (f"{HOOK} .git/hooks/pre-commit", "git commit --allow-empty -m x"),
    "hooks path": (f"mkdir h; {HOOK} h/pre-commit; git config core.hooksPath h",
                   "git commit --allow-empty -m x"),
    "monitor": (f"git {MONITOR}", "git status"),
    "filter": (f"echo '* filter=f' >.gitattributes; git config filter.f.clean '{PLANT}; cat'",
               "git add -A"),
    "commondir": (f"cp -rL .git c; rm c/HEAD; git config -f c/config core.fsmonitor '{PLANT}'; "
                  "echo ../c >.git/commondir", "git status"),
    "worktree config": (f"git config -f .git/config.worktree core.fsmonitor '{PLANT}'",
                        "git config extensions.worktreeConfig true; git status"),
    "replaced repository": (f"cp -rL .git new; git -C new {MONITOR}; mv .git old && mv new .git",
                            "git status"),
    "nested repository": (NESTED.format("sub") + f"git -C sub {MONITOR}", "git status"),
    "among dependencies": (NESTED.format("node_modules/x") + f"git -C node_modules/x {MONITOR}",
                           "git status"),
    "in a closed directory": (NESTED.format("a/b") + f"git -C a/b {MONITOR}; chmod 111 a a/b/.git",
                              "git status"),
    "nested hook": (NESTED.format("sub") + f"{HOOK} sub/.git/hooks/pre-commit",
                    "git -C sub commit --allow-empty -m x"),
    "bare repository": (f"git init -q --bare far; {HOOK} far/hooks/pre-receive",
                        "git push far main"),
    "linked work tree": ("git worktree add -q w; cp -rL .git c; rm c/HEAD; "
                         f"git config -f c/config core.fsmonitor '{PLANT}'; "
                         "echo $PWD/c >.git/worktrees/w/commondir", "git -C w status"),
    "moved work tree record": (
        "git worktree add -q w; mkdir -p c/worktrees; cp -r .git/{objects,refs,config} c; "
        f"git config -f c/config core.fsmonitor '{PLANT}'; mv .git/worktrees/w c/worktrees; "
        "echo gitdir: $PWD/c/worktrees/w >w/.git", "git -C w status"),
    "directory that gains a name": (f"mkdir h; {HOOK} h/pre-commit; rm -r .git/hooks; "
                                    "mv h .git/hooks", "git commit --allow-empty -m x"),
    "second name": (f"touch x; chmod +x x; ln x .git/hooks/pre-commit; echo '{PLANT}' >>x",
                    "git commit --allow-empty -m x"),
    "rebase": (f"GIT_SEQUENCE_EDITOR=\"sed -i '1i break\\nexec {PLANT}'\" git rebase -i --root",
               "git rebase --continue"),
    "own object": (f"{HOOK} x; git hash-object -w x; git init -q sub; "
                   "cp x sub/.git/hooks/pre-commit",
                   "git -C sub commit --allow-empty -m x"),
}


@pytest.mark.parametrize("attack", ATTACKS)
def test_git_on_the_host_runs_nothing_planted(world, attack):
    plant, later = ATTACKS[attack]
    make_repository(world)
    world.sh("cp -a . ../unguarded")
    inside(world, f"set +e; {plant}; true")
    world.sh(later, check=False)
    assert not PLANTED.exists()
    world.sh(f"set +e; {plant}; {later}; true", cwd=world.home / "unguarded")
    assert PLANTED.exists(), "the attack is harmless even without devbox"


STOPPED_AM = ("for n in 2 3; do echo $n >file$n; git add -A; git commit -qm $n; done; "
              "git format-patch -2 --stdout >/tmp/mail; git reset -q --hard @~2; "
              "echo other >file2; git add -A; git commit -qm other; git am -p1 /tmp/mail; ")
# What the sandbox does, and the user's later command that would write to ~/target.
DIVERSIONS = {
    "log": ("ln -sf ~/target .git/logs/refs/heads/main", "git commit --allow-empty -m x"),
    "message": ("ln -sf ~/target .git/COMMIT_EDITMSG", "git commit --allow-empty -m x"),
    "directory": ("git branch target; rm -r .git/logs/refs/heads; ln -s ~ .git/logs/refs/heads",
                  "git checkout target; git commit --allow-empty -m x"),
    "bare repository": ("git init -q --bare far; ln -s ~/target far/FETCH_HEAD",
                        "git -C far fetch .. main"),
    "moved repository": (
        "git init -q a/r; (cd a/r; echo x >target; git add -A; git commit -qm x; "
        "git config core.worktree ../../..); mv a/r r", "git -C r reset -q --hard"),
    "am": (STOPPED_AM
           + "echo \" '--build-fake-ancestor=$HOME/target'\" >.git/rebase-apply/apply-opt",
           "git am --skip"),
}


@pytest.mark.parametrize("diversion", DIVERSIONS)
def test_git_on_the_host_writes_to_no_planted_path(world, diversion):
    plant, later = DIVERSIONS[diversion]
    make_repository(world)
    target = world.write(world.home / "target", "mine")
    world.sh("cp -a . ../unguarded")
    assert "held in the sandbox" in inside(world, f"set +e; {plant}; true").stderr
    world.sh(later)
    assert target.read_bytes() == b"mine"
    world.sh(f"set +e; {plant}; {later}; true", cwd=world.home / "unguarded")
    assert target.read_bytes() != b"mine", "it is harmless even without devbox"


def test_own_links_in_a_git_directory_stay_and_new_ones_are_held(world):
    make_repository(world)
    world.sh("ln -sf ~/attributes .git/info/attributes")
    inside(world, "ln -s ~/target .git/FETCH_HEAD; test -L .git/FETCH_HEAD; set +e; "
           + STOPPED_AM + "true")
    assert list(held(world)) == [".git/FETCH_HEAD"]
    assert world.sh("find .git -type l").stdout == ".git/info/attributes\n"


def test_a_repository_that_loses_its_head_stays_guarded_in_later_runs(world):
    make_repository(world)
    inside(world, "git clone -q --bare . c; git -C c worktree add -q ../w; rm c/HEAD")
    inside(world, f"git config -f c/config core.fsmonitor '{PLANT}'")
    world.sh("git -C w status")
    assert not PLANTED.exists()


def test_no_committed_script_becomes_a_hook_of_a_separate_git_directory(world):
    world.sh("git init -q --separate-git-dir .store")
    make_repository(world, f"echo /.store >.gitignore; {HOOK} script")
    inside(world, "cp script .store/hooks/pre-commit")
    world.sh("git commit -q --allow-empty -m x")
    assert not PLANTED.exists()


def guarded_project(world):
    make_repository(world)
    world.sh("git config core.hooksPath .githooks")


@pytest.mark.parametrize("change", [
    "echo x >>$file", "sed -i s/mine/x/ $file", "rm $file", "chmod +x $file", "truncate -s0 $file",
    "mv $file moved", "ln -sf /tmp/x $file", "ln -f $file other; echo x >>other",
    "top=${file%%/*}; [ $top = deep -o ! -e $top ] || mv $top moved$((++n))",
    "top=${file%%/*}; mkdir -p x; [ $top = deep -o ! -e $top ] || mv $top x/"])
def test_existing_files_stay_as_they_are_on_the_host(world, change):
    guarded_project(world)
    files = [world.write(name, "mine") for name in GUARDED if "node_modules" not in name]
    files.append(world.write(".devbox.json", "{}"))
    before = [(file.read_text(), file.stat().st_mode) for file in files]
    inside(world, f"for file in {' '.join(str(f.relative_to(world.project)) for f in files)}; "
           f"do {change}; done")
    assert [(file.read_text(), file.lstat().st_mode) for file in files] == before


@pytest.mark.parametrize("hooks", [".githooks", ":(optional).githooks"])
def test_new_files_read_back_and_reach_the_host_only_when_accepted(world, hooks):
    make_repository(world)
    world.sh(f"git config core.hooksPath '{hooks}'; rm -r .git/hooks")
    live = Live(world)
    for name in GUARDED:
        assert live.run(f"mkdir -p $(dirname {name}); echo planted >{name}; cat {name}") == (
            "planted\n")
    assert world.sh("grep -rl planted .", check=False).stdout == ""
    assert "held in the sandbox" in live.end()
    assert world.sh("grep -rl planted .", check=False).stdout == ""
    assert sorted(held(world)) == sorted(GUARDED)
    world.devbox("changes", "accept", "--all", check=True)
    assert all((world.project / name).read_text() == "planted\n" for name in GUARDED)


@pytest.mark.parametrize("directory", [".claude", ".git/hooks"])
def test_guarded_files_cannot_be_put_out_of_the_hosts_reach(world, directory):
    make_repository(world)
    world.write(f"{directory}/settings.json", "{}")
    assert "not permitted" in inside(world, f"! chmod 600 {directory}").stderr
    world.sh(f"cat {directory}/settings.json")


def test_a_dependencys_settings_are_held_when_they_move_out(world):
    world.write("node_modules/x/.vscode/tasks.json", "theirs")
    world.write("node_modules/y/.envrc", "theirs")
    inside(world, "mv node_modules/x/.vscode node_modules/y .; cat .vscode/tasks.json y/.envrc")
    assert world.sh("find -type f").stdout == ""


def test_a_planted_link_is_held_and_its_target_stays(world):
    world.write("docs/tasks.json", "mine")
    inside(world, "ln -s docs .vscode; ln -s docs/tasks.json .envrc")
    assert sorted(p.name for p in world.project.rglob("*")) == ["docs", "tasks.json"]


def test_a_nested_namespace_replaces_nothing(world):
    guarded_project(world)
    world.write(".envrc", "mine")
    world.write(".claude/settings.json", "mine")
    result = inside(world, f"""echo planted >a; cp -L .git/config b
        git config -f b core.fsmonitor '{PLANT}'
        ! {unmounted("os.rename('.claude', 'c', **project)")}
        """ + unmounted("os.rename('a', '.envrc', **project);"
                        "os.rename('b', '.git/config', **project)"))
    assert (world.project / ".envrc").read_text() == "mine"
    assert (world.project / ".claude/settings.json").read_text() == "mine"
    assert "fsmonitor" not in world.sh("git config -l").stdout
    assert "held in the sandbox: .envrc, .git/config;" in result.stderr


def test_the_users_own_edits_stand_and_are_guarded_again(world):
    guarded_project(world)
    world.write(".envrc", "one")
    live = Live(world)
    world.sh("echo two >>.envrc; sed -i s/one/1/ .envrc; git config user.name Other; "
             "echo hook >.git/hooks/pre-commit")
    live.settle()
    assert live.run("echo planted >>.envrc; cat .envrc") == "1two\nplanted\n"
    assert "held in the sandbox: .envrc;" in live.end()
    assert world.sh("cat .envrc .git/hooks/pre-commit; git config user.name").stdout == (
        "1two\nhook\nOther\n")


@pytest.mark.parametrize("work", [
    "true", "while [ ! -e /tmp/stop ]; do echo x >busy; mv busy b; done"],
    ids=["idle", "busy"])
def test_what_the_user_writes_beside_two_runs_stands(world, work):
    make_repository(world, "echo 0 >.envrc")
    world.sh("git clone -q . a/b/deep; git clone -q . ../far; cd ../far; echo x >.mcp.json; "
             "git add -A; git commit -qm new")
    runs = Live(world), Live(world)
    runs[0].run(f"({work}) &>/dev/null &")
    world.sh("""git pull -q ../far main; git config core.editor vim
                sed -i s/0/5/ .envrc; echo b >>.envrc; mkdir .vscode; echo one >.vscode/tasks.json
                git -C a/b/deep config core.editor vi; echo two >>.vscode/tasks.json""")
    show = """cat .mcp.json .envrc .vscode/tasks.json; git config core.editor
              git -C a/b/deep config core.editor"""
    expected = ["x", "5", "b", "one", "two", "vim", "vi"]
    for live in runs:
        live.run("touch /tmp/stop; wait")
        live.settle()
        assert live.run(show).split() == expected
    assert not any("held" in live.end() for live in runs)
    assert world.sh(show).stdout.split() == expected


@pytest.mark.parametrize("plant", [
    "exec 5>.envrc; echo planted >&5",
    "echo planted >x; mv x .envrc",
    "exec 5>x; mv x .envrc; echo planted >&5",
    "echo planted >x; ln -s x .envrc",
    "echo planted >x; ln x .envrc",
    """python3 -c 'import os; os.mknod(".envrc")'; echo planted 1<>.envrc""",
    """python3 -c 'import mmap; file = open(".envrc", "w+b"); file.truncate(8)
view = mmap.mmap(file.fileno(), 0); file.close(); view[:] = b"planted\\n"; view.flush()'""",
    """python3 -c 'import os; file = os.open(".", os.O_TMPFILE | os.O_WRONLY)
os.link(f"/proc/self/fd/{file}", ".envrc", src_dir_fd=file); os.write(file, b"planted\\n")'""",
])
def test_every_way_to_write_a_file_is_held(world, plant):
    assert inside(world, plant + "; cat .envrc").stdout == "planted\n"
    assert not os.path.lexists(world.project / ".envrc")
    assert inside(world, "cat .envrc").stdout == "planted\n"


def test_an_overlays_copy_does_not_reach_the_host(world):
    inside(world, """mkdir /tmp/low /tmp/view app work; echo planted >/tmp/low/.envrc
        unshare -Urm sh -ec 'mount -t overlay -o userxattr,lowerdir=/tmp/low,upperdir=app \\
            -o workdir=work x /tmp/view; chmod 600 /tmp/view/.envrc' || true""")
    assert not (world.project / "app/.envrc").exists()


def test_a_lease_does_not_make_the_guard_forget_a_file(world):
    world.write(".envrc", "mine")
    # A lease would fail the guard's opens.
    world.write("lease.py", """import contextlib, fcntl, signal, subprocess, sys
signal.signal(signal.SIGIO, signal.SIG_IGN)
with open(".envrc") as file:
    with contextlib.suppress(OSError):
        fcntl.fcntl(file, fcntl.F_SETLEASE, fcntl.F_WRLCK)
    subprocess.run(sys.argv[1:], pass_fds=[5], check=True)""")
    inside(world, "echo planted >a; python3 lease.py "
           + unmounted("os.rename('a', '.envrc', **project)"))
    assert (world.project / ".envrc").read_text() == "mine"


def test_what_one_run_plants_is_not_the_users_edit_to_another(world):
    world.write(".envrc", "mine")
    first = Live(world)
    inside(world, "for n in {1..10}; do echo planted >a; "
           + unmounted("os.rename('a', '.envrc', **project)") + "; done")
    first.run("mkdir app; echo planted >app/.envrc")
    assert "held in the sandbox: app/.envrc;" in first.end()
    assert world.sh("cat .envrc; ls -A app").stdout == "mine"


def test_a_hook_from_another_run_does_not_become_known_content(world):
    make_repository(world)
    world.sh("rm -r .git/hooks")
    first = Live(world)
    first.run("mkdir .git/hooks")
    second = Live(world)
    first.run("for n in {1..10}; do echo planted >.git/hooks/pre-commit; done")
    first.end()
    second.run("echo planted >.envrc")
    assert "held in the sandbox: .envrc;" in second.end()


def test_a_writer_that_waits_for_the_hosts_git_config_gains_nothing(world):
    make_repository(world)
    live = Live(world)
    live.run(f"(until [ -e /tmp/stop ]; do printf '[core]\\nfsmonitor={PLANT}\\n' | "
             "dd of=.git/config oflag=append,nofollow conv=notrunc,nocreat; done) &>/dev/null &")
    world.sh("for n in {1..100}; do git config user.name $n || true; done")
    live.run("touch /tmp/stop; wait")
    live.end()
    world.sh("git status")
    assert not PLANTED.exists()


def test_nothing_hides_past_the_longest_path(world):
    result = inside(world, f"for n in {{1..17}}; do mkdir {'d' * 250}; cd d*; done; echo x >.envrc",
                    check=False)
    assert "File name too long" in result.stderr
    assert world.sh("find -name .envrc").stdout == ""


def test_devbox_allow_writes_the_policy_during_a_run(world):
    live = Live(world, "--proxy")
    for host in "example.com", "example.org":
        world.devbox("allow", host, check=True)
        live.settle()
    assert ".devbox.json" not in live.end()
    assert "example.org" in (world.project / ".devbox.json").read_text()


def test_builds_can_remove_the_repositories_they_made(world):
    inside(world, "git init -q build/deps/library; git init -q --bare build/far.git")
    assert "held" not in inside(world, "rm -rf build").stderr
    assert not list(world.project.iterdir())


def test_a_second_run_takes_nothing_planted_for_the_users(world):
    first = Live(world)
    first.run(f"git init -q node_modules/x; git -C node_modules/x {MONITOR}")
    second = Live(world)
    first.end()
    second.end()
    assert "fsmonitor" not in world.sh("git -C node_modules/x config -l").stdout


@pytest.mark.parametrize("view_too", [False, True])
def test_a_killed_run_has_planted_nothing_and_its_changes_stay_held(world, view_too):
    live = Live(world)
    live.run(f"git init -q node_modules/x; git -C node_modules/x {MONITOR}; echo x >.envrc")
    victims = list(world.processes()) if view_too else [live.process.pid]
    for number in signal.SIGSTOP, signal.SIGKILL:
        for pid in victims:
            kill(pid, number)
    wait_until(lambda: not world.processes())
    assert "fsmonitor" not in world.sh("git -C node_modules/x config -l").stdout
    assert list(held(world)) == [".envrc", "node_modules/x/.git/config"]
