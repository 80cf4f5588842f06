"""`devbox watch` shows held changes as they come, and accepts only what it has shown."""

from harness import wait_until
from projects import SECRET, Live, held, inside
from watching import Watch


def test_changes_come_up_live_and_are_accepted_or_dropped(world):
    watch, live = Watch(world), Live(world)
    live.run("echo 'use node' >.envrc; echo {} >.mcp.json")
    assert "added    .envrc  the host would run it" in watch.wait_for("2 held changes: press c")

    watch.press("c")
    watch.wait_for("+use node")
    watch.press("a")
    watch.wait_for("accepted .envrc")
    watch.press("a")
    watch.wait_for("select a change first")
    assert (world.project / ".envrc").read_text() == "use node\n"
    watch.press("Down")
    watch.wait_for("+{}")
    watch.press("x")
    watch.wait_for("dropped .mcp.json")

    assert held(world) == {} and not (world.project / ".mcp.json").exists()
    wait_until(lambda: live.run("ls -A") == ".envrc\n")
    watch.press("c")
    assert "held change" not in watch.wait_for("DESTINATION")


def test_a_change_that_differs_from_its_diff_is_refused(world):
    watch, live = Watch(world), Live(world)
    live.run("echo harmless >.envrc")
    watch.wait_for("1 held change")
    watch.press("c")
    watch.wait_for("+harmless")
    live.run("echo planted >.envrc")
    assert "+planted" not in watch.wait_for("it has changed since: press v")

    watch.press("a")
    watch.wait_for(".envrc stays held")
    assert not (world.project / ".envrc").exists()
    assert "stays held" in world.devbox("changes", "accept", ".envrc").stderr

    watch.press("v")
    watch.wait_for("+planted")
    world.write(".envrc", "mine\n")
    watch.press("a")
    watch.wait_for(".envrc stays held")
    assert (world.project / ".envrc").read_text() == "mine\n"
    watch.press("v")
    watch.wait_for("-mine")
    watch.press("a")
    watch.wait_for("your earlier .envrc is kept")
    assert (world.project / ".envrc").read_text() == "planted\n"


def test_a_diff_hides_nothing_but_secrets_and_acts_on_no_terminal(world):
    world.write(".env", f"KEY={SECRET}\n")
    inside(world, r"""echo A=1 >>.env
        { seq 20; printf 'true%300s; hidden \033[2J\n'; } >.envrc""")
    watch = Watch(world)
    watch.press("c")
    assert SECRET not in watch.wait_for("+A=1")
    watch.press("Down")
    watch.wait_for("page 1 of 2")
    watch.press("Space")
    assert "2 held changes" in watch.wait_for(r"hidden \x1b[2J")
