"""Policy files and project paths as people bring them. Each works, or is refused with its cause."""

import json
import os
import re

import pytest

from forks import apply, forked
from projects import SECRET, Live, inside, make_repository

PLAIN = """{
  "network": {
    "mode": "allow",
    "allow": ["GET a.test/open/**"],
    "deny": ["a.test/open/but/**"]
  }
}
"""
SAME_POLICY = {
    "BOM": "\ufeff" + PLAIN,
    "CRLF": PLAIN.replace("\n", "\r\n"),
    "CR": "// old\r" + PLAIN.replace("\n", "\r"),
    "comments": "// caf\xe9\n" + PLAIN.replace("],", "], /* \"deny\": [] */ // and\n") + "// end",
    "trailing commas": PLAIN.replace('"]', '",]').replace("]\n  }", "],\n  },"),
    "upper case": PLAIN.replace("a.test", "A.Test").replace('"allow",', '"ALLOW",'),
    "lower case": PLAIN.replace("GET", "get"),
    "stray spaces": PLAIN.replace('["', '[" ').replace('"]', '\\t"]').replace("GET", "GET  "),
    "pasted URLs": PLAIN.replace("a.test", "http://a.test:80"),
    "final dots": PLAIN.replace("a.test", "a.test."),
    "one line": json.dumps(json.loads(PLAIN), separators=(",", ":")),
}


@pytest.mark.parametrize("form", SAME_POLICY)
def test_a_policy_means_the_same_however_it_was_saved_and_can_be_edited(world, form):
    origin, added = world.http("a.test"), world.http("b.test")
    file = world.write(".devbox.json", SAME_POLICY[form])
    world.devbox("trust", "--yes", check=True)
    world.devbox("allow", " HTTP://B.test/ ", check=True)

    inside(world, "curl -s http://a.test/{open/a,open/but/a,shut} http://b.test/added"
                  " --next -dx http://a.test/open/posted")

    assert [seen.path for seen in origin.requests + added.requests] == ["/open/a", "/added"]
    edited = file.read_bytes().decode()
    remaining = iter(edited)
    assert all(character in remaining for character in SAME_POLICY[form])
    assert form != "CRLF" or not re.search("[^\r]\n", edited)


REFUSED = {
    "a repeated key": (PLAIN.replace('"deny"', '"allow"'), ':5:5: the key "allow" is given twice'),
    "a repeated section": (PLAIN.replace("  }", '  }, "network": {}'), ":6:6: the key"),
    "a key in upper case": (PLAIN.replace('"deny"', '"Deny"'), 'did you mean "deny"'),
    "a key with a space": (PLAIN.replace('"deny"', '"deny "'), 'did you mean "deny"'),
    "UTF-16": (PLAIN.encode("utf-16"), "save it as UTF-8"),
    "Latin-1": (PLAIN.replace("but", "caf\xe9").encode("latin-1"), ":5:14: not valid JSON"),
    "curly quotes": (PLAIN.replace('"mode"', "\u201cmode\u201d"), "straight double quotes"),
    "single quotes": (PLAIN.replace('"', "'"), ":2:3: not valid JSON"),
    "a missing comma": (PLAIN.replace("],", "]"), ":5:5: not valid JSON"),
    "a hash comment": ("# mine\n" + PLAIN, "// for comments"),
    "a merge conflict": (PLAIN.replace('    "mode"', '<<<<<<< HEAD\n"mode"'), ":3:1: not valid"),
    "a cut file": (PLAIN[:-5], "not valid JSON"),
    "two documents": (PLAIN * 2, ":8:1: not valid JSON"),
    "no list": (PLAIN.replace('["a.test/open/but/**"]', '"a.test"'), "square brackets"),
    "two hosts in one": (PLAIN.replace("a.test/open/but/**", "a.test, b.test"), ":5:14: "),
    "a no-break space": (PLAIN.replace("a.test/open/but/**", "a.test\xa0"), ":5:14: "),
    "a path template": (PLAIN.replace("but/**", "{id}/keys"), ":5:14: bad rule"),
    "a tool with its directory": ('{"tools": {"/usr/bin/curl": {}}}', ":1:12: "),
    "a tool with arguments": ('{"tools": {"npm install": {}}}', "not the name of a command"),
    "alternatives to hide": ('{"fs": {"hide": ["*.{db,sql}"]}}', ':1:18: the "{"'),
    "a class to hide": ('{"fs": {"hide": ["dump[0-9].sql"]}}', ':1:18: the "["'),
    "any one letter to hide": ('{"fs": {"hide": ["*.sqlite?"]}}', ':1:18: the "?"'),
    "an exception from hiding": ('{"fs": {"hide": ["!a.db"]}}', ':1:18: the "!"'),
    "a Windows path to hide": (r'{"fs": {"hide": ["data\\a.db"]}}', "would match only itself"),
    "two globs in one": ('{"fs": {"hide": ["*.db, *.sql"]}}', "an entry for each"),
    "a URL with a password": (PLAIN.replace("GET a", "https://me:hunter2@a"), ":4:15: "),
}


@pytest.mark.parametrize("form", REFUSED)
def test_a_policy_that_is_unclear_stops_the_launch_with_its_place_and_cause(world, form):
    content, cause = REFUSED[form]
    world.write(".devbox.json", content)
    result = world.devbox("run", "echo", "ran")
    assert (result.returncode, result.stdout) == (125, "")
    assert result.stderr.startswith("devbox: .devbox.json:") and cause in result.stderr
    assert "hunter2" not in result.stderr


def test_a_glob_that_leads_out_of_the_project_hides_there(world):
    world.write("../library/dump.sql", SECRET)
    world.write("../library/readme", "open\n")
    world.policy({"fs": {"read": ["../library"], "hide": ["../library/dump.sql"]}})
    shown = world.devbox("run", "cat", "../library/readme", "../library/dump.sql").stdout
    assert shown.startswith("open\n") and SECRET not in shown


def test_a_projects_entry_that_could_match_nothing_stops_the_launch(world):
    world.write(world.home / ".config/devbox/config.json", '{"projects": {"~/{a,project}": {}}}')
    result = world.devbox("run", "true")
    assert result.returncode == 125 and 'config.json:1:15: the "{"' in result.stderr


def test_check_takes_no_url_for_a_method(world):
    for words in ["a.test", "b.test"], ["https://a.test/two words"]:
        result = world.devbox("policy", "check", "--net", "--deny", "a.test", *words)
        assert (result.returncode, result.stdout) == (2, "")


NAMES = {
    "spaces": " my project (2) ",
    "a newline": "two\nlines",
    "non-ASCII": "Zoe\u0308's \u9879\u76ee \U0001f4e6",
    "Latin-1": os.fsdecode(b"caf\xe9"),
    "shell and glob signs": "-a*[b]?{c}$HOME`d`\\\"e;#%s",
    "separators": "a,b:c=d\te",
    "an escape code": "a\x1b[2Jb",
    "the longest": "/".join(["n" * 255] * 6),
}


@pytest.fixture(params=NAMES)
def project(world, request):
    world.project = world.home / NAMES[request.param]
    world.project.mkdir(parents=True)
    make_repository(world)
    return world.project


def test_a_project_at_any_path_is_confined_guarded_and_logged(world, project):
    world.http("a.test")
    world.write(".env", f"TOKEN={SECRET}\n")
    world.write("data/dump.sql", SECRET)
    world.policy({"fs": {"hide": ["data/*.sql"], "read": ["data"]}})
    world.devbox("allow", "a.test", check=True)

    result = inside(world, """printf %s "$DEVBOX_SANDBOX" >where; [ "$PWD" = "$DEVBOX_SANDBOX" ]
        cat .env data/dump.sql; curl -fs http://a.test; touch .git/hooks/x
        git add -A; git commit -qm second; git remote add far https://a.test/far
        echo planted >.envrc""", "--profile", "claude")

    assert (project / "where").read_bytes() == bytes(project)
    assert SECRET not in result.stdout and not (project / ".git/hooks/x").exists()
    assert "\x1b" not in result.stderr
    assert world.sh("git ls-files; git remote").stdout.split() == [
        ".devbox.json", "file", "where", "far"]
    assert [record["status"] for record in world.logs()] == [200]
    assert not (project / ".envrc").exists()
    world.devbox("changes", "accept", ".envrc", check=True)
    assert (project / ".envrc").read_text() == "planted\n"


def test_a_project_at_any_path_can_be_forked_joined_and_listed(world, project):
    forked(world, "echo two >file")
    assert (project / "file").read_text() == "one\n"
    apply(world)
    live = Live(world)
    assert world.devbox("exec", "cat", "file", check=True).stdout == "two\n"
    assert json.loads(world.devbox("ps", "--json").stdout)["pid"] == live.process.pid
    assert world.devbox("ps").stdout.count("\n") == 2
    for command in "ps", "doctor", "init --yes", "report":
        result = world.devbox(*command.split(), check=True)
        assert "\x1b" not in result.stdout + result.stderr
    live.end()
    assert "\x1b" not in world.devbox("clean", "--all", check=True).stdout
    assert "(gone)" not in world.devbox("clean", "--gone", "--dry-run", check=True).stdout


def test_exec_joins_a_run_with_a_large_environment(world):
    variables = {f"LARGE_{number}": str(number) * 100_000 for number in range(8)}
    world.env.update(variables)
    live = Live(world, "--env", "LARGE_*")
    assert world.devbox("exec", "printenv", *variables, check=True).stdout.split() == [
        *variables.values()]
    live.end()
