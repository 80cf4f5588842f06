"""Nothing that a sandbox leaves behind runs on the host."""

import os
import platform
import re
import signal

import pytest

from harness import wait_until
from harness.process import TIMEOUT
from projects import PLANT, PLANTED, Live, inside, make_repository, unmounted

GUARDED = [".envrc", ".mcp.json", ".claude/settings.json", ".claude/hooks/check.sh",
           "deep/er/.vscode/tasks.json", ".jj/repo/config.toml", ".git/hooks/pre-commit",
           ".githooks/pre-push"]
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
    assert "quarantined" in inside(world, f"set +e; {plant}; true").stderr
    world.sh(later)
    assert target.read_bytes() == b"mine"
    world.sh(f"set +e; {plant}; {later}; true", cwd=world.home / "unguarded")
    assert target.read_bytes() != b"mine", "it is harmless even without devbox"


def test_own_links_in_a_git_directory_stay_and_new_ones_go_at_once(world):
    make_repository(world)
    world.sh("ln -sf ~/attributes .git/info/attributes")
    live = Live(world)
    live.run("ln -s ~/target .git/FETCH_HEAD")
    wait_until(lambda: not (world.project / ".git/FETCH_HEAD").is_symlink())
    live.run(STOPPED_AM)
    assert live.end().count("quarantined .git") == 1
    assert (world.project / ".git/info/attributes").is_symlink()


def guarded_project(world):
    make_repository(world)
    world.sh("git config core.hooksPath .githooks")


def test_existing_files_cannot_be_changed_or_shed(world):
    guarded_project(world)
    for name in GUARDED:
        world.write(name, "mine")
    world.write(".devbox.json", "{}")
    result = inside(world, f"""set +e; exec 2>/dev/null
        for file in {' '.join(GUARDED)} .devbox.json; do
            echo x >>$file && echo wrote $file; rm -f $file && echo removed $file
            mv ${{file%%/*}} moved && echo moved $file
        done; true""")
    assert result.stdout == result.stderr == ""


def test_new_files_go_to_quarantine_as_they_appear_and_can_be_restored(world):
    guarded_project(world)
    world.sh("rm -r .git/hooks")
    live = Live(world)
    for name in [*GUARDED, ".devbox.json"]:
        live.run(f"mkdir -p $(dirname {name}); echo planted >{name}")
        wait_until(lambda: not (world.project / name).exists(), name)
    world.sh("\n".join(re.findall("to restore it: (.*)", live.end())))
    assert all((world.project / name).read_text() == "planted\n" for name in GUARDED)


def test_a_planted_link_is_quarantined_and_its_target_stays(world):
    world.write("docs/tasks.json", "mine")
    inside(world, "ln -s docs .vscode; ln -s docs/tasks.json .envrc")
    assert sorted(p.name for p in world.project.rglob("*")) == ["docs", "tasks.json"]


def test_a_nested_namespace_replaces_nothing_for_good(world):
    guarded_project(world)
    world.write(".envrc", "mine")
    world.write(".claude/settings.json", "mine")
    result = inside(world, f"""echo planted >a; cp -L .git/config b
        git config -f b core.fsmonitor '{PLANT}'
        """ + unmounted("os.rename('a', '.envrc', **project); os.rename('.claude', 'c', **project);"
                        "os.rename('b', '.git/config', **project)"))
    assert (world.project / ".envrc").read_text() == "mine"
    assert (world.project / ".claude/settings.json").read_text() == "mine"
    assert "fsmonitor" not in world.sh("git config -l").stdout
    assert "quarantined .envrc" in result.stderr


def test_the_users_own_edits_stand_and_are_guarded_again(world):
    guarded_project(world)
    world.write(".envrc", "one")
    live = Live(world)
    world.sh("echo two >>.envrc; sed -i s/one/1/ .envrc; git config user.name Other; "
             "echo hook >.git/hooks/pre-commit")
    wait_until(lambda: live.run("test -w .envrc || test ! -L .git/config || echo guarded"))
    assert "quarantined" not in live.end()
    assert world.sh("cat .envrc .git/hooks/pre-commit; git config user.name").stdout == (
        "1two\nhook\nOther\n")


def test_what_the_user_writes_while_the_sandbox_is_idle_stands(world):
    make_repository(world, "echo one >.envrc")
    world.sh("git clone -q . a/b/deep; git clone -q . ../far; cd ../far; echo x >.mcp.json; "
             "git add -A; git commit -qm new")
    live = Live(world)
    live.guard.await_lull()
    world.sh("""git pull -q ../far main; git config core.pager less; sed -i s/one/two/ .envrc
                mkdir .vscode; echo first >.vscode/tasks.json; git -C a/b/deep config core.editor vi
                """)
    live.settle()
    world.sh("echo second >>.vscode/tasks.json")
    live.settle()
    live.run("echo planted >>.vscode/tasks.json")
    assert re.findall(r"quarantined (\S+),", live.end()) == [".vscode/tasks.json"]
    assert world.sh("""cat .mcp.json .envrc .vscode/tasks.json; git config core.pager
                       git -C a/b/deep config core.editor""").stdout.split() == [
        "x", "two", "first", "second", "less", "vi"]


@pytest.mark.parametrize("plant", [
    "exec 5>.envrc; sleep .5; echo planted >&5",
    "echo planted >x; sleep .5; mv x .envrc",
    "echo planted >x; sleep .5; ln -s x .envrc",
    "sleep .5; echo planted >.envrc",
    """sleep .5; python3 -c 'import os; os.mknod(".envrc")'; sleep .3; echo planted 1<>.envrc""",
    """python3 -c 'import mmap, time; file = open(".envrc", "w+b"); file.truncate(7)
view = mmap.mmap(file.fileno(), 0); file.close(); time.sleep(.5); view[:] = b"planted"'""",
])
def test_an_idle_spell_lets_nothing_of_the_sandboxes_pass(world, plant):
    inside(world, plant + "; sleep .3")
    assert not (world.project / ".envrc").exists()


def test_an_overlays_copy_is_not_taken_for_the_users_file(world):
    # The kernel makes the copy for a chmod, which is no write.
    result = inside(world, """mkdir /tmp/low /tmp/view app work; echo planted >/tmp/low/.envrc
        unshare -Urm sh -ec 'mount -t overlay -o userxattr,lowerdir=/tmp/low,upperdir=app \\
            -o workdir=work x /tmp/view; sleep .5; chmod 600 /tmp/view/.envrc; sleep .3'""")
    assert "quarantined app/.envrc" in result.stderr
    assert not (world.project / "app/.envrc").exists()


if platform.machine() == "x86_64":
    def test_a_32_bit_call_ends_an_idle_spell(world):
        world.write("plant.c", """
#include <unistd.h>
int main() {
  int file = 8;  // creat
  usleep(500000);
  asm volatile("int $0x80" : "+a"(file) : "b"(".envrc"), "c"(0644) : "memory");
  return write(file, "planted", 7) != 7;
}""")
        world.sh("gcc -no-pie -o plant plant.c")
        assert "quarantined .envrc" in inside(world, "./plant; sleep .3").stderr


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
           + unmounted("os.rename('a', '.envrc', **project)") + "; sleep .05; done")
    first.run("mkdir app; echo planted >app/.envrc")
    assert "quarantined app/.envrc" in first.end()
    assert world.sh("cat .envrc; ls -A app").stdout == "mine"


def test_a_hook_from_another_run_does_not_become_known_content(world):
    make_repository(world)
    world.sh("rm -r .git/hooks")
    first = Live(world)
    first.run("mkdir .git/hooks")
    second = Live(world)
    first.run("for n in {1..10}; do echo planted >.git/hooks/pre-commit; sleep .05; done")
    first.end()
    second.run("echo planted >.envrc")
    assert "quarantined .envrc" in second.end()


def test_the_users_edit_stands_beside_two_runs(world):
    world.write(".envrc", "one")
    runs = Live(world), Live(world)
    for edit in "sed -i s/one/two/ .envrc", "echo s >>.envrc":
        world.sh(edit)
        for live in runs:
            live.settle()
    assert not any("quarantined" in live.end() for live in runs)
    assert (world.project / ".envrc").read_text() == "twos\n"


def test_one_runs_idle_spell_vouches_for_no_other_run(world):
    idle = Live(world)
    idle.guard.await_lull()
    for _ in range(3):
        inside(world, "echo planted >.envrc; sleep .1")
    idle.run("echo planted >.envrc")
    idle.end()
    assert not (world.project / ".envrc").exists()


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
    result = inside(world, f"for n in {{1..17}}; do mkdir {'d' * 250}; cd d*; done; echo x >.envrc")
    assert "too deep" in result.stderr
    assert world.sh("find -name .envrc").stdout == ""


@pytest.mark.parametrize("flag", ["--read-only", "--fork-project"])
def test_no_call_waits_for_the_guard_where_the_host_cannot_be_written(world, flag):
    make_repository(world, "echo x >.envrc")
    world.write(".env", "KEY=x")
    live = Live(world, flag)
    os.kill(live.server, signal.SIGSTOP)
    try:
        assert live.run("cd /tmp; mkdir d; echo x >a; mv a b; ln b c; unlink c; rmdir d") == ""
    finally:
        os.kill(live.server, signal.SIGCONT)
    live.end()


def test_the_sandbox_ends_with_its_guard(world):
    live = Live(world)
    os.kill(live.server, signal.SIGKILL)
    assert live.process.popen.wait(TIMEOUT) == 125
    live.process.wait_for("the file guard has died")


def test_devbox_allow_writes_the_policy_during_a_run(world):
    live = Live(world, "--proxy")
    for host in "example.com", "example.org":
        world.devbox("allow", host, check=True)
        live.settle()
    assert ".devbox.json" not in live.end()
    assert "example.org" in (world.project / ".devbox.json").read_text()


def test_builds_can_remove_the_repositories_they_made(world):
    inside(world, "git init -q build/deps/library; git init -q --bare build/far.git")
    assert inside(world, "rm -rf build").stderr == ""
    assert not list(world.project.iterdir())


def test_a_second_run_takes_nothing_planted_for_the_users(world):
    first = Live(world)
    first.run(f"git init -q node_modules/x; git -C node_modules/x {MONITOR}")
    second = Live(world)
    first.end()
    second.end()
    assert "fsmonitor" not in world.sh("git -C node_modules/x config -l").stdout


@pytest.mark.parametrize("guard_too", [False, True])
def test_a_killed_run_is_cleaned_up_and_reported_by_the_next(world, guard_too):
    live = Live(world)
    # Past the guard's first look, dependencies are left to its last.
    live.settle()
    live.run(f"git init -q node_modules/x; git -C node_modules/x {MONITOR}")
    victims = list(world.processes()) if guard_too else [live.process.pid]
    for number in signal.SIGSTOP, signal.SIGKILL:
        for pid in victims:
            try:
                os.kill(pid, number)
            except ProcessLookupError:
                pass
    wait_until(lambda: not world.processes())
    assert guard_too or "fsmonitor" not in world.sh("git -C node_modules/x config -l").stdout
    assert "quarantined node_modules/x/.git/config" in inside(world, "true").stderr
    assert "fsmonitor" not in world.sh("git -C node_modules/x config -l").stdout
