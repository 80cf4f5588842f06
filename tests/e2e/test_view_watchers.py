"""Programs inside hear of the host's edits."""

import pytest

from harness import wait_until
from harness.machine import NODE_MODULES

SAVES = {"in place": "echo \"$1\" >$0", "by rename": "echo \"$1\" >$0.tmp; mv $0.tmp $0",
         "by removal": "rm $0; echo \"$1\" >$0"}


def save(world, how, path, text):
    world.run("sh", "-ec", SAVES[how], path, text, check=True)


def test_inotify_reports_each_kind_of_change(world):
    world.write("src/deep/old", "")
    watcher = world.start("devbox", "run", "inotifywait", "-mr", "--format", "%e %w%f", "src")
    watcher.wait_for("Watches established")
    for change, event in [("touch src/new", "CREATE src/new"),
                          ("echo >>src/deep/old", "MODIFY src/deep/old"),
                          ("rm src/deep/old", "DELETE src/deep/old"),
                          ("mkdir src/more", "CREATE,ISDIR src/more"),
                          ("ln -s new src/link", "CREATE src/link"),
                          ("rmdir src/deep", "DELETE,ISDIR src/deep")]:
        world.sh(change)
        watcher.wait_for(event + "\n")
    assert world.sh("ls src; stat -c %s src/new").stdout.split() == ["link", "more", "new", "0"]


def test_tail_follows_the_hosts_log(world):
    world.write("log", "zero\n")
    tail = world.start("devbox", "run", "tail", "-F", "log")
    tail.wait_for("zero")
    world.sh("echo one >>log")
    tail.wait_for("one")
    world.sh("mv log log.1; echo two >log")
    tail.wait_for("two")


@pytest.mark.parametrize("how", SAVES)
def test_tsc_compiles_each_save(world, how):
    world.write("tsconfig.json", '{"compilerOptions": {"lib": ["es5"], "types": []}}')
    world.write("src/a.ts", "export const n = 'first'")
    tsc = world.start("devbox", "run", "tsc", "--watch", "--preserveWatchOutput")
    tsc.wait_for("Watching for file changes")
    for word in "second", "third":
        save(world, how, "src/a.ts", f"export const n = '{word}'")
        wait_until(lambda: word in (world.project / "src/a.js").read_text(), word)


@pytest.mark.parametrize("how", SAVES)
def test_vite_serves_each_save(world, how):
    world.write("index.html", '<script type="module" src="/src/a.js"></script>')
    world.write("src/a.js", "console.log('first')")
    vite = world.start("devbox", "run", "node", NODE_MODULES / "vite/bin/vite.js", "--port", "5199")
    vite.wait_for("ready in")

    def serves(word):
        return word in world.devbox("exec", "curl", "-s", "http://localhost:5199/src/a.js").stdout
    assert serves("first")
    for word in "second", "third":
        # On a disk too, its watcher ignores a save that comes within 50 ms of the last.
        wait_until(lambda: serves(word) or save(world, how, "src/a.js", f"log('{word}')"), word)
