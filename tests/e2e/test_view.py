"""The view as a file system: real tools work on it, and its server holds up."""

import os
import re
import signal
from pathlib import Path

import pytest

from faults import kill
from harness import wait_until
from harness.process import TIMEOUT, process_status
from projects import SECRET, Live, inside, make_repository

JOBS = {
    "git": """git init -q r; cd r; mkdir d; seq 1000 | split -l 10 - d/; git add .; git commit -qm 1
        git switch -qc side; git mv d e; echo more >>e/aa; git commit -qam two; git switch -q main
        echo other >d/ab; git stash -q; git stash pop -q; git commit -qam three
        git rebase -q main side; git gc -q; git worktree add -q tree main; git clone -q . copy
        git fsck --strict --no-dangling; git rev-parse @^{tree}; git status -s
        rm -rf tree copy .git""",
    "make": """printf 'all: a b\\n%%: %%.c\\n\\tcc -o $@ $<\\n' >Makefile
        echo 'int main() {}' | tee a.c >b.c; make -sj2; ./a; make -q; touch -d '1 hour ago' b
        make; make -q; rm a b""",
    "cargo": """cargo init -q --name app --vcs none; cargo run -q --offline
        sed -i s/world/again/ src/main.rs; cargo run -q --offline
        cargo build -v --offline 2>&1 | grep -o Fresh; rm -r target""",
    "npm and pnpm": """export npm_config_update_notifier=false npm_config_audit=false
        mkdir lib; echo '{"name": "lib", "version": "1.0.0", "bin": "x.js"}' \\
        >lib/package.json; printf '#!/usr/bin/env node\\nconsole.log(7)' >lib/x.js
        npm pack -s ./lib; echo '{"name": "app", "dependencies": {"lib": "file:lib-1.0.0.tgz"}}' \\
        >package.json; npm install -s --offline; npm ci -s --offline; node_modules/.bin/lib
        rm -r node_modules; pnpm install -s --offline --store-dir store; node_modules/.bin/lib
        rm -r store node_modules""",
    "rake": """echo 'multitask(default: (1..60).map { |n| file("out#{n}") { system("true")
        File.write("out#{n}", n.to_s) } })' >Rakefile; rake -j8
        ruby -e '300.times { spawn("true"); File.write("a", "x") }'""",
    "archives": """mkdir -p a/b; truncate -s 1G a/sparse; echo end >>a/sparse; ln a/sparse a/b/same
        ln -s ../sparse a/b/link; mkfifo a/pipe; chmod 555 a/b; tar cSf t.tar a; mkdir x
        tar xf t.tar -C x; cp -a x y; du -sm y; stat -c %h y/a/sparse; chmod -R u+w .
        rm t.tar; find -name sparse -delete -o -name same -delete -o -type p -delete""",
    "unlinked files": """echo kept >f; exec 5<>f; rm f; cat /dev/fd/5; echo more >>/dev/fd/5
        cat <&5; cp /bin/sleep s; ./s 5 & until [ /proc/$!/exe -ef s ]; do :; done; rm s; kill $!
        mkdir gone; cd gone; rmdir ../gone; ls; touch x 2>&1 || true""",
    "sockets": """python3 -c 'import socket as s; a = s.socket(s.AF_UNIX); a.bind("sock")
a.listen(); s.socket(s.AF_UNIX).connect("sock"); print("connected")'; rm sock
        mkfifo pipe; echo through >pipe & cat pipe; rm pipe""",
    "nested sandbox": """echo text >f; bwrap --unshare-all --ro-bind / / --bind . "$PWD" \\
        sh -c 'cat f; echo nested >g; mv g h'; cat h""",
}
LISTING = ("find -mindepth 1 -printf '%p %y %m %l\\n' | sort; "
           "find -type f ! -name '*lock*' -exec sha1sum {} + | sort")


@pytest.mark.parametrize("job", JOBS)
def test_a_job_ends_as_it_does_outside(world, job):
    plain = world.home / "plain"
    plain.mkdir()
    make_repository(world)
    world.sh("rm -rf .git file")
    expected = world.sh(JOBS[job], cwd=plain)
    got = inside(world, JOBS[job])
    assert (got.stdout, got.stderr) == (expected.stdout, expected.stderr)
    assert world.sh(LISTING).stdout == world.sh(LISTING, cwd=plain).stdout


def test_a_secret_cannot_be_read_through_the_server(world):
    world.write(".env", f"KEY={SECRET}\n")
    live = Live(world)
    status = Path(f"/proc/{live.server}/status").read_text()
    assert "Seccomp:\t2" in status and "NoNewPrivs:\t1" in status
    assert "devbox-view" not in live.run("cat /proc/*/comm")
    assert "No such file" in live.run("ls /dev/fuse")


BUSY = "for n in 1 2 3; do (while echo x >f$n && mv f$n g$n && cat g$n; do :; done) & done"


def test_the_run_ends_with_its_server(world):
    live = Live(world)
    live.run(f"{{ {BUSY}; }} >/dev/null")
    kill(live.server, signal.SIGKILL)
    assert live.process.popen.wait(TIMEOUT) == 125
    live.process.wait_for("the view's server")
    wait_until(lambda: not world.processes())


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL])
def test_a_run_whose_server_stands_still_can_be_killed(world, number):
    live = Live(world)
    live.run(f"{{ {BUSY}; }} >/dev/null")
    kill(live.server, signal.SIGSTOP)
    live.process.signal(number)
    wait_until(lambda: not world.processes())


def test_an_idle_view_does_not_wake(world):
    make_repository(world, "mkdir -p a/b; echo x >a/b/c")
    live = Live(world)
    live.run("git status")
    tasks = list(Path(f"/proc/{live.server}/task").iterdir())

    def activity():
        return [re.findall(r"(?:State|ctxt_switches):\s(\w+)", (task / "status").read_text())
                for task in tasks]

    def rests():
        before = activity()
        live.run("sleep .5")
        return before == activity() and process_status(live.server)[0] == b"S"
    wait_until(rests)


def test_more_directories_than_the_server_has_descriptors(world):
    world.sh("seq 3000 | xargs mkdir; for n in {1..3000}; do echo $n >$n/f; done")
    script = "find -name f | xargs cat | wc -l; rm -r *"
    assert world.run("prlimit", "--nofile=1024", "devbox", "run", "bash", "-ec", script,
                     check=True).stdout == "3000\n"
    assert os.listdir(world.project) == []


def test_a_flood_of_host_changes_is_seen_whole(world):
    world.sh("mkdir d; echo old >d/edited; touch d/removed")
    live = Live(world)
    assert live.run("cat d/edited d/removed; ls d/later 2>/dev/null") == "old\n"
    kill(live.server, signal.SIGSTOP)
    world.sh("cd d; seq 20000 | xargs touch; echo new >edited; rm removed; echo late >later")
    kill(live.server, signal.SIGCONT)
    live.settle()
    assert live.run("cat d/edited d/later; test -e d/removed; echo $?; ls d | wc -l") == (
        "new\nlate\n1\n20002\n")


@pytest.mark.both_backends
def test_the_names_of_a_file_are_one_file_and_outlive_each_other(world):
    live = Live(world)
    assert "are the same file" in live.run("echo x >a; ln a b; cp a b")
    assert live.run("cat a b; rm a; echo y >>b; chmod 600 b; ln b c; stat -c '%a %h %s' c; cat c"
                    ) == "x\nx\n600 2 4\nx\ny\n"
    assert live.run("echo z >new; mv new b; cat b c") == "z\nx\ny\n"
    assert live.run("ln c d; mv c .envrc; echo held >>.envrc; cat d") == "x\ny\n"

    world.sh("echo old >e; ln e f; echo moved >g")
    live.settle()
    assert "are the same file" in live.run("cat g; cp e f")
    world.sh("echo new >new; mv new e; mv g h; echo other >g")
    live.settle()
    assert live.run("cat f e h g; echo more >>f") == "old\nnew\nmoved\nother\n"
    world.sh("echo host >>f; echo host >>h")
    live.settle()
    assert live.run("cat e f h") == "new\nold\nmore\nhost\nmoved\nhost\n"
    live.end()
