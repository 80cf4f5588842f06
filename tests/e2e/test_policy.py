"""The policy as users meet it: files, trust, presets and `devbox policy`."""

import json
import re

import jsonschema
import pexpect
import pytest

from harness.machine import REPOSITORY

GRANT = {"network": {"allow": ["example.com"]}}
USER_CONFIG = ".config/devbox/config.json"


def verdict(world, *words, **options):
    return world.devbox("policy", "check", *words, **options).returncode


def test_check_names_the_deciding_rule_and_agrees_with_the_proxy(world):
    origin = world.https("example.com")
    world.policy({"network": {"allow": ["GET example.com/**"], "deny": ["example.com/admin/**"]}})

    denied = world.devbox("policy", "check", "https://example.com/x/../Admin")
    assert '"example.com/admin/**" (.devbox.json:7)' in denied.stdout
    for method, path, allowed in [("GET", "/a", True), ("PUT", "/a", False),
                                  ("GET", "/x/../Admin", False)]:
        url = "https://example.com" + path
        sent = world.devbox("run", "curl", "-fsS", "--path-as-is", "-X", method, url)
        assert (sent.returncode == 0) == allowed
        assert verdict(world, method, url) == (0 if allowed else 1)
    assert len(origin.requests) == 1
    assert verdict(world, "ftp://example.com") == 2


def test_show_lists_sources_and_no_credential(world):
    world.write(world.home / USER_CONFIG, json.dumps(
        {"env": {"set": {"A": "hunter2"}}, "network": {"upstream": {"url": "http://u:hunter2@p"}}}))
    world.policy(GRANT)
    shown = world.devbox("policy", "show", "--deny", "x.test", "claude", check=True).stdout
    assert re.search(r"network.mode +allow +profile claude", shown)
    assert re.search(r"network.allow +example.com +.devbox.json:4", shown)
    assert re.search(r"network.deny +x.test +--deny", shown)
    assert "hunter2" not in shown


def test_bad_config_stops_the_launch(world):
    world.write(".devbox.json", '{\n  "network": {\n    "alow": []\n  }\n}\n')
    result = world.devbox("run", "touch", "ran")
    assert result.returncode == 125
    assert result.stderr == ('devbox: .devbox.json:3:5: unknown key "alow" in "network" '
                             '(did you mean "allow"?)\n')
    assert not (world.project / "ran").exists()


def test_without_a_terminal_an_untrusted_grant_stops_the_launch(world):
    world.policy(GRANT, trust=False)
    result = world.devbox("run", "touch", "ran", input="y\n")
    assert result.returncode == 125 and "devbox trust" in result.stderr
    assert world.devbox("trust", input="y\n").returncode == 2
    assert not (world.project / "ran").exists()

    world.devbox("trust", "--yes", check=True)
    world.devbox("run", "true", check=True)
    world.devbox("trust", "--revoke", check=True)
    assert world.devbox("run", "true").returncode == 125


@pytest.mark.parametrize("answer, status", [("y", 0), ("", 125)])
def test_on_a_terminal_the_launch_shows_the_grants_and_asks(world, answer, status):
    world.policy({"secrets": {"TOKEN": {"hosts": ["example.com"], "optional": True}},
                  "env": {"set": {"A": "\x1b[2Jhidden"}}}, trust=False)
    terminal = world.terminal("devbox", "run", "true", env={"NO_COLOR": "1"})
    terminal.expect_exact("[y/N]")
    assert "sends your real TOKEN to example.com" in terminal.before
    assert "\x1b" not in terminal.before
    terminal.sendline(answer)
    terminal.expect(pexpect.EOF)
    assert terminal.wait() == status
    assert world.devbox("run", "true").returncode == status


def test_colour_follows_the_terminal(world):
    for env, coloured in [({}, True), ({"NO_COLOR": "1"}, False), ({"TERM": "dumb"}, False)]:
        terminal = world.terminal("devbox", "policy", "check", "example.com", env=env)
        assert ("\x1b[" in terminal.read()) == coloured
    assert "\x1b" not in world.devbox("policy", "check", "example.com").stdout


def test_a_new_clone_at_an_old_path_inherits_neither_home_nor_trust(world):
    world.policy(GRANT)
    world.sh("git init -q; devbox run sh -c 'echo old >~/note'")
    world.sh("mv project old; cp -a old project", cwd=world.home)
    assert world.devbox("run", "true").returncode == 125
    world.sh("devbox trust --yes; devbox run sh -c 'test ! -e ~/note'")


def test_the_organisation_binds_every_run(world):
    denied, other = world.https("example.com"), world.https("example.org")
    world.write("/etc/devbox/policy.json",
                '{"network": {"deny": ["example.com"], "max_mode": "allow"}}')
    result = world.devbox("run", "--net", "--allow", "example.com",
                          "curl", "-sS", "https://example.com", "https://example.org")
    assert "/etc/devbox/policy.json:1" in result.stdout
    assert "lowers the network mode from all to allow" in result.stderr
    denied.assert_untouched()
    other.assert_untouched()


@pytest.mark.parametrize("highest", ["deny", "loopback"])
def test_no_hint_names_a_flag_or_rule_that_the_organisation_rules_out(world, highest):
    world.write("/etc/devbox/policy.json", '{"network": {"max_mode": "%s"}}' % highest)
    for command in ("run curl https://example.com", "run --proxy curl https://example.com",
                    "run --allow example.com true", "policy check https://example.com",
                    "allow example.com"):
        result = world.devbox(*command.split())
        said = result.stdout + result.stderr
        assert f"max_mode {highest} in /etc/devbox/policy.json" in said
        assert not [hint for hint in ("--proxy", "--network", "devbox allow") if hint in said]
    local = world.devbox("policy", "check", "http://localhost:5432").stdout
    assert ("--host-port 5432" in local) == (highest == "loopback")


def test_npm_is_the_users_mirror_and_is_asked_once(world):
    def check(*words):
        return verdict(world, "--allow", "@npm", *words)

    world.devbox("run", "true", check=True)
    world.write(world.home / ".npmrc", "registry=https://me:pw@mirror.test/npm/\n"
                                       "@corp:registry=https://corp.test:8443\n")
    world.write(".npmrc", "registry=https://project.test/\n")
    world.write("package.json", "{}")
    assert check("https://mirror.test/npm/@scope%2fname") == 0
    assert check("https://corp.test:8443/@corp%2fname") == 0
    assert check("PUT", "https://mirror.test/npm/name") == 1
    assert check("https://mirror.test/other") == 1
    assert check("https://project.test/name") == 1
    traced = world.run("strace", "-f", "-e", "trace=execve", "devbox", "policy", "show",
                       "--allow", "@npm", check=True)
    assert traced.stderr.count("execve(") == 1

    world.write(world.home / ".npmrc", "registry=https://moved.test\n")
    assert check("https://moved.test/name") == 0
    assert check("https://mirror.test/npm/name") == 1


def test_apt_is_the_systems_sources(world):
    world.write(world.home / "sources.list", "deb http://mirror.test/debian stable main\n")
    settings = world.write(world.home / "apt.conf",
                           f'Dir::Etc::SourceList "{world.home}/sources.list";\n')
    url = "http://mirror.test/debian/pool/a.deb"
    assert verdict(world, "--allow", "@apt", url, env={"APT_CONFIG": str(settings)}) == 0
    assert verdict(world, "--allow", "@apt", url) == 1


def documented_policies():
    """The JSON examples of the docs that start by naming their file."""
    for page in sorted(REPOSITORY.glob("docs/**/*.md")):
        for name, text in re.findall(r"```jsonc\n// (\S+\.json)\n(.*?)```", page.read_text(), re.S):
            yield name, re.sub(r"(?m)(^|\s)//.*", "", text)


def test_the_schema_and_the_loader_agree(world):
    samples = [*documented_policies(), *((".devbox.json", json.dumps(sample)) for sample in [
        {"$schema": "x"}, {"netwrok": {}}, {"network": {"mode": "open"}}, {"projects": {}},
        {"network": {"publish": "auto"}}, {"network": {"publish": [70000]}}, {"with": ["gui"]},
        {"with": ["dbus"]}, {"network": {"judge": ["x"]}}, {"env": {"set": {"A": 1}}},
        {"tools": {"x": {"tools": {}}}}, {"secrets": {"A": {"file": "x"}}},
        {"limits": {"memory": "1G", "processes": 9}}, {"network": {"host_ports": ["80"]}}])]
    assert len(list(documented_policies())) >= 3
    for name, text in samples:
        if name.startswith("/etc"):
            continue
        user = name != ".devbox.json"
        schema = json.loads(world.devbox("policy", "schema", *["--user"] * user, check=True).stdout)
        jsonschema.Draft7Validator.check_schema(schema)
        file = world.write(world.home / USER_CONFIG if user else name, text)
        loaded = world.devbox(*(["policy", "show"] if user else ["trust", "--yes"]))
        valid = jsonschema.Draft7Validator(schema).is_valid(json.loads(text))
        assert valid == (loaded.returncode == 0), text + loaded.stderr
        assert valid or (name, text) not in documented_policies(), text + loaded.stderr
        file.unlink()
