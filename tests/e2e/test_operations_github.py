"""A whole task with the real git and gh, against a forge that has GitHub's schema."""

import contextlib

import pytest

from apis import Server, case, send, world_with_apis
from harness import conda, machine
from harness.servers import GIT, private_github_repository

TOKEN = "ghp_" + "fake" * 9
FLAGS = ("--with", "github", "--allow", "@github-push:owner/repo:agent/*",
         "--allow", "@github-pr:Owner/Repo")


@pytest.fixture
def world():
    gh = {machine.PROGRAMS / "gh": conda.install(conda.GH, False)}
    with contextlib.closing(world_with_apis(gh)) as made:
        made.env["GH_TOKEN"] = TOKEN
        yield made


@pytest.fixture
def api(world):
    return Server(world, "graphql_server.mjs", "api.github.com", "github", env={"TOKEN": TOKEN})


def changes(ran):
    return [each for each in ran if not each.startswith(("graphql:query.", "GET "))]


def test_clone_commit_push_and_open_a_pull_request(world, api):
    remote = private_github_repository(world, TOKEN)

    result = world.devbox("run", *FLAGS, "sh", "-ec", f"""
        git clone -q https://github.com/owner/repo.git; cd repo
        git switch -qc agent/x; echo more >>README; {GIT} commit -qam Second
        git push -qu origin agent/x
        gh pr create --title Title --body Body
        if git push origin HEAD:main || git push origin :agent/x; then exit 1; fi
        env; gh auth token; cat .git/config""", check=True)

    assert "https://github.com/owner/repo/pull/1" in result.stdout
    assert "remote: devbox: No rule allows push:main on github.com." in result.stderr
    assert "devbox allow @github-push:owner/repo:main" in result.stderr
    assert TOKEN not in result.stdout + result.stderr
    heads = world.sh(f"git -C {remote} branch --format='%(refname:short) %(subject)'").stdout
    assert heads == "agent/x Second\nmain First\n"
    assert changes(api.take()) == ["graphql:mutation.createPullRequest"]


def test_gh_reads_and_comments_here_and_does_nothing_else(world, api):
    def gh(*commands):
        script = "".join(f"gh {command} </dev/null >&2; echo $?\n" for command in commands)
        result = world.devbox("run", *FLAGS, "sh", "-c", f"export GH_REPO=owner/repo\n{script}")
        return dict(zip(commands, result.stdout.split(), strict=True)), result.stderr

    world.sh(f"git init -qb agent/x; {GIT} commit -qm First --allow-empty")
    statuses, said = gh("pr view 1 --comments", "pr list", "pr list --search 'a OR b'", "pr diff 1",
                        "pr status", "pr comment 1 -b Hi", "issue create -t Title -b Body",
                        "issue view 1", "issue list -l bug", "issue status",
                        "issue comment 1 -b Hi")
    assert set(statuses.values()) == {"0"}, said
    assert changes(api.take()) == [f"graphql:mutation.{field}" for field in (
        "addComment", "createIssue", "addComment")]

    statuses, said = gh("pr merge 1 --merge --admin", "pr review 1 --approve",
                        "issue delete 1 --yes", "issue edit 1 -t New",
                        "api -X DELETE repos/owner/repo",
                        "api -X PUT repos/owner/repo/pulls/1/merge", "repo list", "gist list",
                        "issue create -R owner/other -t Title -b Body", "pr view 1 -R owner/other",
                        "pr list -R owner/other --search a", "pr list --search repo:owner/other")
    assert "0" not in statuses.values(), statuses
    assert "No rule allows graphql:mutation.mergePullRequest" in said
    assert "devbox allow @github-pr:owner/other" in said
    ran = api.take()
    assert changes(ran) == [] and "graphql:query.search" not in ran

    query = 'query($o:String="owner"){repository(owner:$o,name:"repo"){id}}'
    replies = send(world, [case("api.github.com/graphql", {"query": query, "variables": variables})
                           for variables in ({"o": "other"}, '{"o": "other"}')], *FLAGS)
    assert [reason for _, reason, _ in replies] == ["no_rule"] * 2


def test_a_preset_in_deny_stops_only_those_branches(world):
    def allows(*request):
        return world.devbox("policy", "check", "--allow", "github.com", "--deny",
                            "@github-push:owner/repo:main", *request).returncode == 0

    url = "https://github.com/owner/repo"
    assert allows(url, "push:agent/x") and allows("POST", f"{url}.git/git-upload-pack")
    assert not allows(url, "push:main") and not allows(f"{url}.git", "delete:main")
