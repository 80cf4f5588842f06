"""A fork keeps a run's writes from the host, until `devbox fork apply` makes them there."""

import os
import random
import shutil
import stat
from pathlib import Path

import pytest

from forks import apply, diff, fork_directory, forked, names, tree_of
from harness import wait_until
from harness.messages_api import FAKE_KEY, MessagesApi
from projects import SECRET, Live, make_repository


def plain(world, script):
    return world.devbox("run", "bash", "-ec", script, check=True).stdout


def test_the_state_goes_to_the_fork_and_the_project_does_not(world):
    plain(world, "echo one > ~/notes")

    first = forked(world, "echo two >> ~/notes; touch made", project=False)

    assert "the fork try holds 1 change:" in first.stderr
    assert (world.project / "made").exists()
    assert plain(world, "cat ~/notes") == "one\n"
    assert forked(world, "cat ~/notes", project=False).stdout == "one\ntwo\n"
    assert names(world) == ["M ~/notes"]
    apply(world)
    assert plain(world, "cat ~/notes") == "one\ntwo\n"
    assert not (world.home / "notes").exists()


def test_claudes_transcript_stays_in_the_fork_until_it_is_applied(world):
    world.https("api.anthropic.com", MessagesApi("echo edited > file"))
    world.devbox("run", "--fork=try", "--fork-project", "claude", "-p", "go", "--allowedTools",
                 "Bash", env={"ANTHROPIC_API_KEY": FAKE_KEY}, check=True)
    transcripts = ".claude/projects/*/*.jsonl"
    assert not list(world.home.glob(transcripts)) and tree_of(world.project) == {}

    apply(world)

    assert len(list(world.home.glob(transcripts))) == 1
    assert (world.project / "file").read_text() == "edited\n"


@pytest.mark.both_backends
def test_a_fork_that_holds_the_project_goes_on_holding_it(world):
    forked(world, "echo one > file; git config --global alias.mine status")
    resumed = forked(world, "echo two >> file; cat file; git config alias.mine", project=False)
    assert resumed.stdout == "one\ntwo\nstatus\n"
    assert tree_of(world.project) == {}
    row = world.devbox("fork", "list", check=True).stdout.splitlines()[1]
    assert row.split()[:4] == ["try", "project,", "state", "2"]


def test_unnamed_forks_get_names_and_empty_or_cleaned_ones_go(world):
    for flags in ["--fork"], ["--fork-project"], ["--fork-cleanup"], ["--fork=x", "--fork-cleanup"]:
        world.devbox("run", *flags, "sh", "-c", "touch ~/file", check=True)
    world.devbox("run", "--fork", "true", check=True)
    assert world.devbox("run", "--fork=y", "no-such-program").returncode == 127
    assert world.devbox("run", "--fork-project", "--fork-cleanup", "sh", "-c",
                        "touch file; exit 3").returncode == 3
    dry = world.devbox("run", "--dry-run", "--fork=z", "--fork-project", "true", check=True)

    assert "z  (new, with the project and the state)" in dry.stdout
    assert sorted(path.name for path in fork_directory(world).parent.iterdir()) == [
        "fork-1", "fork-2"]
    assert tree_of(world.project) == {} and plain(world, "ls ~") == "project\n"
    assert "name one: fork-1, fork-2" in world.devbox("fork", "diff").stderr
    world.devbox("fork", "rm", "fork-1", "fork-2", check=True)
    assert "no fork" in world.devbox("fork", "list", check=True).stderr


@pytest.mark.parametrize("name", ["../x", ".", "a/b", "a b", "x" * 65])
def test_a_bad_name_is_refused(world, name):
    result = world.devbox("run", f"--fork={name}", "touch", "ran")
    assert result.returncode == 125 and "cannot name a fork" in result.stderr
    assert "cannot name a fork" in world.devbox("fork", "rm", name).stderr
    assert tree_of(world.project) == {}


def test_one_run_uses_a_fork_at_a_time(world):
    first = world.start("devbox", "run", "--fork=try", "--fork-project", "sh", "-c",
                        "touch file; echo ready; read line")
    first.wait_for("ready")
    for command in ("run --fork=try true", "run --fork=try --fork-cleanup true", "fork apply try",
                    "fork rm try"):
        assert "the fork try is in use" in world.devbox(*command.split()).stderr
    assert "in use" in world.devbox("fork", "list").stdout
    assert names(world) == ["A file"]
    assert world.devbox("run", "--fork=other", "--fork-project", "ls", check=True).stdout == ""

    first.popen.kill()
    # Those of its children that share the lock end a moment later.
    wait_until(lambda: not world.processes(), "every process to end")
    assert forked(world, "ls").stdout == "file\n"


EVERY_KIND = r"""
    echo more >> edited; rm deleted; mv old new; mv tree moved; chmod 755 script; chmod 700 kept
    rm -r replaced; mkdir replaced replaced/inner; echo fresh > replaced/fresh
    rm to-directory; mkdir to-directory; touch to-directory/file; rm -r to-file; touch to-file
    ln -sfn /etc/passwd link; rm -r to-link; ln -s . to-link; ln -s nowhere dangling; ln edited hard
    printf '\0\1\2' >> binary; mkdir -p empty read-only; touch read-only/file; chmod 555 read-only
    touch -- $'new\nline' $'\xff\xfe' '-rf' 'a,b:c\d' '~' "$(printf %0255d 0)"
    touch untouched
"""


def test_apply_leaves_the_host_as_if_the_command_had_run_there(world):
    for name in ("edited deleted old script binary untouched kept/file tree/a/b replaced/gone "
                 "replaced/inner/gone to-directory to-file/a/b to-link/file").split():
        world.write(name, name + "\n")
    (world.project / "link").symlink_to("edited")
    twin = world.home / "twin"
    shutil.copytree(world.project, twin, symlinks=True)
    world.sh(EVERY_KIND, cwd=twin)
    before = tree_of(world.project)

    forked(world, EVERY_KIND)
    assert tree_of(world.project) == before
    assert {"M edited", "D deleted", "D old", "A new", "D replaced/inner/gone", "A empty/",
            "M kept/", "A new\\x0aline", "A ./~"} < set(names(world))
    assert not [line for line in names(world) if "untouched" in line]
    apply(world)

    assert tree_of(world.project) == tree_of(twin)
    assert not fork_directory(world).exists()


@pytest.mark.parametrize("seed", range(4))
def test_apply_after_random_runs_matches_the_same_runs_on_the_host(world, seed):
    chance = random.Random(seed)

    def script():
        def path():
            return "/".join(chance.choices("abc", k=chance.randint(1, 3)))
        steps = ["mkdir -p {0}", "mkdir -p {0}", "test -L {0} || echo {2} >> {0}", "echo {2} > {0}",
                 "rm -rf {0}", "test -e {1} -o -L {1} || mv -T {0} {1}", "chmod 7{2}0 {0}",
                 "ln -sT /nowhere/{2} {0}"]
        return "set +e; exec 2> /dev/null\n" + "".join(
            chance.choice(steps).format(path(), path(), chance.randint(4, 7)) + "\n"
            for _ in range(60)) + "true"
    twin = world.home / "twin"
    twin.mkdir()
    start = script()
    for place in world.project, twin:
        world.sh(start, cwd=place)
    for run in script(), script():
        forked(world, run)
        world.sh(run, cwd=twin)

    apply(world)

    assert tree_of(world.project) == tree_of(twin)


def test_apply_keeps_holes_and_the_order_of_times_and_drops_set_id_bits(world):
    forked(world, """truncate -s 100G sparse; echo x > tool; chmod 6755 tool
                     touch -d 2001-01-01 a.o; touch -d 2002-01-01 a.c; mkfifo pipe""")
    world.write("built-later", "")
    assert "Large files differ" in diff(world)

    assert "pipe: held back" in apply(world).stderr

    status = {path.name: path.stat() for path in world.project.iterdir()}
    assert (status["sparse"].st_size, status["sparse"].st_blocks) == (100 << 30, 0)
    assert stat.S_IMODE(status["tool"].st_mode) == 0o755 and "pipe" not in status
    assert status["built-later"].st_mtime_ns < status["a.o"].st_mtime_ns < status["a.c"].st_mtime_ns


CONFLICTS = {
    "both edit": ("echo fork > file", "echo host > file"),
    "same size and time": ("echo fork > file",
                           "cp -p file ../t; echo host > file; touch -r ../t file"),
    "host deletes": ("echo fork > new; mv new file", "rm file"),
    "fork deletes": ("rm file", "echo host >> file"),
    "fork renames": ("mv file new", "echo host >> file"),
    "both add": ("echo fork > new", "echo host > new"),
    "host changes the mode": ("echo fork > file", "chmod +x file"),
    "host adds below a deletion": ("rm -r directory", "touch directory/new"),
    "host adds below a replacement": ("rm -r directory; mkdir directory", "touch directory/new"),
    "host removes the directory": ("touch directory/new", "rm -r directory"),
    "host links the directory": ("touch directory/new",
                                 "mv directory ../away; ln -s ../away directory"),
}


@pytest.mark.parametrize("case", CONFLICTS)
def test_apply_refuses_to_overwrite_what_the_host_changed(world, case):
    in_fork, on_host = CONFLICTS[case]
    world.write("file", "base\n")
    world.write("directory/file", "base\n")
    forked(world, in_fork + "; touch unrelated")
    world.sh(on_host)
    # A later run must not take the host's change for one that the fork has seen.
    forked(world, "true")
    before = tree_of(world.project)

    refusal = world.devbox("fork", "apply", "try")

    assert refusal.returncode == 1 and "changed on the host too" in refusal.stderr
    assert tree_of(world.project) == before and "in conflict" in diff(world)

    apply(world, "--skip-conflicts")
    after = tree_of(world.project)
    assert "unrelated" in after and not (world.home / "away/new").exists()
    assert all(after.get(name) == before.get(name) for name in ("file", "directory/new"))


def test_a_skipped_conflict_keeps_the_forks_version(world):
    world.write("file", "base\n")
    run = world.start("devbox", "run", "--fork=try", "--fork-project", "sh", "-c",
                      "echo ready; read line; echo fork > new; mv new file")
    run.wait_for("ready")
    world.write("file", "host\n")
    run.popen.stdin.close()
    run.popen.wait()
    assert world.devbox("fork", "apply").returncode == 1

    told = apply(world, "--skip-conflicts").stderr

    assert (world.project / "file").read_text() == "host\n"
    world.sh(told.splitlines()[0].partition("the fork's: ")[2])
    assert (world.project / "file").read_text() == "fork\n"


def test_changes_that_do_not_meet_are_no_conflict(world):
    for name in "touched", "same", "opened", "seen-later", "gone/file":
        world.write(name, "base\n")
    forked(world, "echo fork | tee touched same; touch opened; rm gone/file")
    world.sh("""cp touched t; mv t touched; echo fork > same; rm -r gone
                echo host | tee opened seen-later own""")
    forked(world, "echo fork >> seen-later")

    apply(world)

    assert {name: entry[1] for name, entry in tree_of(world.project).items()} == {
        "touched": b"fork\n", "same": b"fork\n", "opened": b"host\n", "own": b"host\n",
        "seen-later": b"host\nfork\n"}


@pytest.mark.parametrize("call", ["sendfile", "renameat,renameat2", "unlinkat", "mkdirat"])
def test_apply_can_be_killed_at_any_point(world, call):
    change = """echo new | tee a b; rm c; mkdir c; echo new > c/file; rm -r d; echo new > d; rm e"""
    twin = world.home / "twin"
    for step in range(1, 30):
        world.sh("rm -rf * ../twin; mkdir d; echo old | tee a c d/file e; cp -a . ../twin")
        world.sh(change, cwd=twin)
        forked(world, change)
        killed = world.run("strace", "-o", "/dev/null", "-e", f"trace={call}", "-e",
                           f"inject={call}:signal=KILL:when={step}", "devbox", "fork", "apply")
        assert (world.project / "a").read_text() in ("old\n", "new\n")
        applied = not fork_directory(world).exists()
        if not applied:
            apply(world)
        assert tree_of(world.project) == tree_of(twin)
        if applied:
            break
    assert step > 1 and applied and (killed.returncode == 0 or call == "unlinkat")


def test_diff_is_a_patch_and_takes_paths(world):
    world.write("src/edited", "one\n\ttwo\nthree\n")
    world.write("deleted", "no newline")
    forked(world, "sed -i s/two/2/ src/edited; rm deleted; echo new > added; chmod +x added")
    twin = world.home / "twin"
    shutil.copytree(world.project, twin)

    world.run("git", "apply", input=diff(world), cwd=twin, check=True)

    assert diff(world, "--names", "src", "added") == "A added\nM src/edited\n"
    apply(world)
    assert tree_of(world.project) == tree_of(twin)


def test_nothing_that_a_fork_holds_acts_on_the_terminal_or_is_followed(world):
    world.write(world.home / "outside", "not for the diff\n")
    world.write("edited", "old\n")
    forked(world, r"""
        printf '\033]0;x\a\r\233\342\200\256\n' | tee edited $'\033[2J' $'\033.code-workspace'
        ln -s ~/outside link; ln -s $'\033[2J' escape; mkfifo pipe
        mkdir closed; echo inside > closed/file; chmod 0 closed/file closed""")
    terminal = world.terminal("devbox", "fork", "diff", env={"NO_COLOR": "1"})
    shown = terminal.read().replace("\r\n", "\n") + diff(world, "--names") + apply(world).stderr

    assert "+\\x1b]0;x\\x07\\x0d\\x9b\\xe2\\x80\\xae" in shown and "+inside" in shown
    assert shown.replace("\n", "").isprintable() and "not for the diff" not in shown


def test_a_tree_past_the_path_limit_is_refused_and_can_be_removed(world):
    result = forked(world, """python3 -c "
import os
for _ in range(3000):
    os.mkdir('dd'); os.chdir('dd')
os.chmod('.', 0)" """)
    assert "is longer than 4095 bytes" in result.stderr
    assert "is longer than" in world.devbox("fork", "apply").stderr
    forked(world, "true")
    world.devbox("fork", "rm", "try", check=True)
    assert tree_of(world.project) == {} and not list(fork_directory(world).parent.iterdir())


def test_a_link_in_a_fork_redirects_no_mount(world):
    world.write("data/file", "")
    world.write(world.home / "private/file", "secret")
    forked(world, "rm -r data; ln -s ~/private data")
    result = world.devbox("run", "--fork=try", "--ro", "data", "cat", "data/file")
    assert result.returncode == 125 and "reached through a link" in result.stderr


def test_a_project_within_a_writable_grant_is_forked_and_the_rest_is_not(world):
    project = world.write(world.home / "code/app/file", "base\n").parent
    world.devbox("run", "--fork=try", "--fork-project", "--rw", project.parent, "sh", "-ec",
                 "echo fork >file; touch ../beside", cwd=project, check=True)
    assert (project / "file").read_text() == "base\n" and (project.parent / "beside").exists()
    apply(world, cwd=project)
    assert (project / "file").read_text() == "fork\n"


def test_a_running_fork_sees_the_hosts_saves_but_never_a_secret(world):
    world.write("file", "old\n")
    world.write(".env", "PORT=1\n")
    live = Live(world, "--fork-project")
    assert live.run("cat file .env") == "old\nPORT=1\n"
    world.sh(f"sed -i s/old/newer/ file; sed -i s/1/2/ .env; echo KEY={SECRET} >>.env")
    live.settle()
    shown = live.run("cat file; echo A=1 >>.env; cat .env")
    assert shown.startswith("newer\n") and "PORT=2\nKEY=" in shown and SECRET not in shown


def test_a_running_fork_goes_on_when_the_host_replaces_or_removes_what_it_has_read(world):
    make_repository(world, "mkdir -p d/e; echo old | tee d/e/file gone open; ln -s file link")
    live = Live(world, "--fork-project")
    look = "git --no-optional-locks status >/dev/null; git log --format=%s; "
    look += "cat d/e/file open link; ls d/e"
    assert live.run(f"exec 5<open; {look}") == "first\nold\nold\none\nfile\n"
    world.sh("""rm -r d gone; mkdir -p d/e; echo newer | tee d/e/file d/e/more t; mv t open
                ln -sfn d/e/more link; git add -A; git commit -qm second""")
    live.settle()
    assert live.run("cat open - <&5; exec 5<&-") == "old\nold\n"
    assert "No such file" in live.run("cat gone")
    wait_until(lambda: live.run("cat open") == "newer\n")
    assert live.run(look) == "first\nnewer\nnewer\nnewer\nfile\nmore\n"
    world.sh("echo third >d/e/file; echo back >gone")
    live.settle()
    assert live.run("echo own >>d/e/file; cat d/e/file gone") == "third\nown\nback\n"


def test_a_database_is_changed_in_the_fork_alone(world):
    def sql(text):
        return f"""python3 -c 'import sqlite3; db = sqlite3.connect("db", isolation_level=None)
for each in "{text}".split(";"): print(*db.execute(each))' | tail -1"""
    world.sh(sql("pragma journal_mode=wal; create table t(a); insert into t values(1)"))
    before = tree_of(world.project)
    assert forked(world, sql("insert into t values(2); select * from t")).stdout == "(1,) (2,)\n"
    assert tree_of(world.project) == before
    apply(world)
    assert world.sh(sql("select * from t")).stdout == "(1,) (2,)\n"


def test_a_fork_of_the_first_format_opens_and_a_later_one_is_refused(world):
    plain(world, "true")
    edited = world.write("edited", "base\n")
    world.write("changed", "host\n")
    fork = fork_directory(world)
    digest = "f34848ca92665c342abd5816c9e3eda0e82180671195362bcd0080544a3bc2ac"
    world.write(fork / "manifest",
                f"devbox fork 1\0home\0homes/default\0project\0{world.project}\0")
    world.write(fork / "0/upper/notes", "state\n")
    world.write(fork / "1/base", f"changed\000100644 1 5 1 1\0{digest}\0"
                                 f"edited\000100644 2 5 1 1\0{digest}\0")
    for name in "edited", "changed":
        world.write(fork / "1/upper" / name, "fork\n")
    world.write(Path(f"{fork}2") / "manifest", "devbox fork 2\0")

    assert names(world) == ["M changed  (in conflict, since the host changed it too)", "M edited",
                            "A ~/notes"]
    apply(world, "--skip-conflicts")
    assert edited.read_text() == "fork\n"
    for command in ("fork", "apply", "try2"), ("run", "--fork=try2", "true"), ("fork", "list"):
        result = world.devbox(*command)
        assert "a later devbox made it" in result.stdout + result.stderr
    assert os.listdir(fork.parent) == ["try2"]
