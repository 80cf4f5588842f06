"""What devbox tells a user who tries it for the first time."""

from forks import apply, diff, forked


def test_trust_warns_only_of_the_profiles_that_hold_credentials(world):
    world.policy({"profiles": ["npm", "Claude"]}, trust=False)
    lines = world.devbox("trust", "--yes", check=True).stderr.splitlines()
    assert lines[1:3] == ["  profiles: npm", "  profiles: Claude  (acts with your credentials)"]


def test_a_fork_name_after_a_space_gets_a_hint(world):
    result = world.devbox("run", "--fork", "try", "true")
    assert result.returncode == 127 and "--fork=try" in result.stderr
    assert "--fork" not in world.devbox("run", "--fork=a", "try", "true").stderr


def test_a_diff_counts_the_tools_caches_unless_they_are_named(world):
    forked(world, """mkdir -p ~/.cache/x .cache; echo cached | tee ~/.cache/x/a >~/.cache/b
                     echo own | tee .cache/c >~/cachet""")
    assert diff(world, "--names").splitlines() == [
        "A .cache/c", "A ~/cachet", "# and 2 changes in the tools' caches"]
    name = world.devbox("fork", "list", check=True).stdout.splitlines()[1].split()[0]
    assert diff(world, name, "~/.cache").count("+cached") == 2
    apply(world)
    assert world.devbox("run", "sh", "-c", "cat ~/.cache/b").stdout == "cached\n"
