"""An agent's own state neither conflicts nor fills the diff, and its settings can be changed."""

import json

from forks import apply, diff, forked, names
from harness.messages_api import FAKE_KEY, MessagesApi
from projects import inside, make_repository


def claude(world, fork, *flags):
    return world.devbox("run", f"--fork={fork}", "--fork-project", "claude", "-p", "go", *flags,
                        "--allowedTools", "Bash", env={"ANTHROPIC_API_KEY": FAKE_KEY}, check=True)


def test_two_forks_of_claude_both_apply_and_the_diff_shows_the_project(world):
    make_repository(world, "mkdir src; touch src/a")
    models = [MessagesApi("echo one >one"), MessagesApi("git mv src lib && git commit -qm moved")]
    world.https("api.anthropic.com", lambda request: models[0](request))
    claude(world, "one")
    models.pop(0)
    claude(world, "two")

    world.devbox("fork", "apply", "two", check=True)
    shown = world.devbox("fork", "diff", check=True).stdout.splitlines()
    said = world.devbox("fork", "apply", "one", check=True).stderr

    assert len(shown) == 7 and shown[-2] == "+one" and "the agent's state" in shown[-1], shown
    assert len(said.splitlines()) == 1, said
    assert world.sh("git status -s; git ls-files").stdout == "?? one\nfile\nlib/a\n"
    assert len(list(world.home.glob(".claude/projects/*/*.jsonl"))) == 2
    models[0] = MessagesApi()
    assert "done" in claude(world, "three").stdout


def test_state_that_both_sides_changed_is_merged_or_stays(world):
    inside(world, """cd; echo '{"a": 1, "deep": {"b": 1}}' >.state.json; echo old >.tool_history
                     echo old | tee .db .gone""")
    forked(world, """cd; echo '{"a": 2, "deep": {"b": 1, "fork": 1}}' >.state.json
                     echo fork >>.tool_history; seq 99 | tee .db .db-wal; rm .gone""")
    inside(world, """cd; echo '{"a": 1, "deep": {"b": 1, "host": 1}}' >.state.json
                     echo host >>.tool_history; echo host | tee .db .gone""")
    assert names(world) == ["# and 5 changes to the agent's state: devbox fork diff try '~'"]
    assert "+fork" in diff(world, "~")

    assert "~/.db: held back, since another run has changed it" in apply(world).stderr

    assert json.loads(inside(world, "cat ~/.state.json").stdout) == {
        "a": 2, "deep": {"b": 1, "host": 1, "fork": 1}}
    assert inside(world, "cd; cat .tool_history .db* .gone").stdout == (
        "old\nhost\nfork\nhost\nhost\n")


def as_claude(world, script, *flags):
    return inside(world, script, "--profile", "claude", *flags,
                  env={"ANTHROPIC_API_KEY": FAKE_KEY}).stdout


def test_the_memory_of_two_forks_is_shown_and_merged(world):
    for name in "one", "try":
        as_claude(world, f"cd ~/.claude/projects/*; mkdir -p memory; echo {name} >memory/MEMORY.md",
                  f"--fork={name}", "--fork-project")
    world.devbox("fork", "apply", "one", check=True)
    assert " one\n+try\n" in diff(world)
    apply(world)
    [memory] = world.home.glob(".claude/projects/*/memory/MEMORY.md")
    assert memory.read_text() == "one\ntry\n"


def test_the_users_settings_change_in_the_fork_alone(world):
    own = world.write(world.home / "dotfiles/claude.md", "mine\n")
    world.write(world.home / ".claude/agents/old.md", "old\n")
    (world.home / ".claude/CLAUDE.md").symlink_to(own)
    world.write(world.home / ".claude/commands/large.md", "x" * (5 << 20))
    world.write(world.home / ".claude/hooks/veto.py", "")
    world.https("api.anthropic.com", MessagesApi(
        "cd ~/.claude; echo more >>CLAUDE.md; sed -i s/more/fork/ CLAUDE.md; touch agents/new.md"))
    claude(world, "try", "--dangerously-skip-permissions")
    look = """cd ~/.claude; cat CLAUDE.md; ls agents
              touch commands/new || touch hooks/veto.py || echo refused"""

    assert as_claude(world, look, "--fork=try") == "mine\nfork\nnew.md\nold.md\nrefused\n"
    assert as_claude(world, look) == "mine\nold.md\nrefused\n"
    assert " mine\n+fork\n" in diff(world)
    said = apply(world).stderr.splitlines()

    assert own.read_text() == "mine\n" and not (world.home / ".claude/agents/new.md").exists()
    for line in said[:2]:
        world.sh(line.partition("to take the fork's: ")[2])
    assert as_claude(world, look) == "mine\nfork\nnew.md\nold.md\nrefused\n"
    assert own.read_text() == "mine\nfork\n"
