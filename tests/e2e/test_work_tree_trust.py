"""Trust follows identical content across the work trees of one repository, and no further."""

import pytest

from projects import make_repository


@pytest.fixture
def tree(world):
    world.write("data/keep", "")
    world.policy({"network": {"allow": ["example.com"]}, "fs": {"read": ["data"]}}, trust=False)
    make_repository(world)
    world.sh("devbox trust --yes; git worktree add -q ../tree")
    return world.home / "tree"


def runs(world, directory):
    return world.devbox("run", "true", cwd=directory).returncode == 0


def test_an_identical_file_is_trusted_in_each_work_tree(world, tree):
    assert runs(world, tree)
    world.devbox("allow", "example.org", cwd=tree, check=True)
    world.sh(f"cp {tree}/.devbox.json .")
    assert runs(world, tree) and runs(world, world.project)
    world.devbox("trust", "--revoke", check=True)
    assert not runs(world, tree) and not runs(world, world.project)


@pytest.mark.parametrize("change", [
    "sed -i s/example.com/example.org/ .devbox.json",
    "rm -r data; ln -s ~ data",
    "mv .git ../saved; git init -q",
])
def test_another_content_target_or_repository_is_not(world, tree, change):
    world.sh(change, cwd=tree)
    assert "is not trusted" in world.devbox("run", "true", cwd=tree).stderr


def test_a_copy_that_only_claims_the_repository_is_not(world, tree):
    world.sh(f"""cp -r {tree} ../copy; git clone -q . ../clone; mkdir -p ../clone/.git/worktrees/a
                 echo $PWD/.git >../clone/.git/worktrees/a/gitdir""")
    assert not runs(world, world.home / "copy") and not runs(world, world.home / "clone")
