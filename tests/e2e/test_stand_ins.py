"""Programs go on working with what the sandbox reads in place of a secret file."""

import json
import re
import shlex

import pytest

from projects import SECRET, inside

DOTENV = f"PORT=3000\nVITE_API_URL=https://api.test\nAPI_TOKEN={SECRET}\nOTHER=other-value-1\n"
SERVER = """
const pairs = require("fs").readFileSync(".env", "utf8").matchAll(/^(\\w+)=(.*)$/gm);
const env = Object.fromEntries([...pairs].map(pair => pair.slice(1)));
const server = require("http").createServer().listen(env.PORT, () => {
  console.log(server.address().port, env.VITE_API_URL, env.API_TOKEN);
  server.close();
});
"""


@pytest.mark.parametrize("name", ["prod.env", ".env_prod", ".envrc.local", ".dev.vars"])
def test_a_shell_can_source_the_stand_in(world, name):
    world.write(name, f"# was {SECRET}\nexport PORT=8080\nTOKEN='{SECRET}' # {SECRET}\n")
    shown = inside(world, f". ./{name}; echo $PORT ${{#TOKEN}}; cat {name}").stdout
    assert shown.startswith(f"8080 {len(SECRET)}\n") and SECRET not in shown


def test_npm_reads_its_settings_without_the_token(world):
    world.write(".npmrc", "@acme:registry=https://npm.test/@acme/\nsave-prefix=~\n"
                          f"//npm.test/:_authToken={SECRET}\n")
    world.write("package.json", "{}")
    shown = inside(world, "npm config get @acme:registry; npm config get save-prefix; cat .npmrc")
    assert shown.stdout.startswith("https://npm.test/@acme/\n~\n") and SECRET not in shown.stdout


def test_python_reads_pypirc_without_the_password(world):
    world.write(".pypirc", "[distutils]\nindex-servers =\n    own\n[own]\nusername = __token__\n"
                           f"repository = https://pypi.test/legacy/\npassword = {SECRET}\n")
    read = ("import configparser; c = configparser.RawConfigParser(); c.read('.pypirc'); "
            "print(c['distutils']['index-servers'], *c['own'].values())")
    *plain, password = inside(world, f"python3 -c {shlex.quote(read)}").stdout.split()
    assert plain == ["own", "__token__", "https://pypi.test/legacy/"]
    assert password != SECRET and len(password) == len(SECRET)


def test_terraforms_variables_keep_their_names_and_types(world):
    world.write("terraform.tfvars", f'route53zones = 2\npassword = "{SECRET}"\nspot = true\n')
    world.write("a.auto.tfvars.json", json.dumps({"count": 2, "users": [{"password": SECRET}]}))
    assert re.fullmatch(r'#.*\nroute53zones = 2\npassword = "\w{18}"\nspot = true\n',
                        inside(world, "cat terraform.tfvars").stdout)
    shown = json.loads(inside(world, "cat a.auto.tfvars.json").stdout)
    assert shown["count"] == 2 and shown["users"][0]["password"] != SECRET


def test_plain_values_pass_and_each_run_that_reads_a_stand_in_says_how_to_reveal_it(world):
    world.write(".env", DOTENV)
    world.write("server.js", SERVER)
    world.write("package.json", json.dumps({"scripts": {"start": "node server.js"}}))
    first, second = (inside(world, "npm start --silent") for _ in range(2))
    assert re.fullmatch(r"3000 https://api.test \w{18}\n", first.stdout)
    assert second.stdout == first.stdout
    for run in first, second:
        assert "stand-ins for .env (API_TOKEN, OTHER)" in run.stderr
    flag = shlex.split(re.findall("--reveal .*", second.stderr)[0])
    revealed = inside(world, "npm start --silent; cat .env", *flag).stdout
    assert revealed.startswith(f"3000 https://api.test {SECRET}\n")
    assert "other-value-1" not in revealed


@pytest.mark.parametrize("flags", [[], ["--direct"]])
def test_reveal_shows_one_file_or_one_key_and_for_one_run(world, flags):
    for name in ".env", "app/.env", ".env.local":
        world.write(name, DOTENV)
    search = f"grep -rl {SECRET} . | sort"
    assert inside(world, search, "--reveal", ".env", *flags).stdout == "./.env\n./app/.env\n"
    assert inside(world, search, "--reveal", "app/.env:API_TOKEN", *flags).stdout == "./app/.env\n"
    assert inside(world, search, "--reveal", ".env:OTHER", *flags).stdout == ""


def test_an_accepted_edit_keeps_the_real_values(world):
    file = world.write(".env", f"# note\n{DOTENV}")
    inside(world, "sed -i s/3000/4000/ .env; echo NEW=1 >>.env")
    world.devbox("changes", "accept", ".env", check=True)
    assert file.read_text() == f"# note\n{DOTENV}NEW=1\n".replace("3000", "4000")


def test_an_edit_that_would_lose_a_value_is_not_accepted(world):
    file = world.write(".env", DOTENV)
    inside(world, "sed -i s/API_TOKEN/TOKEN/ .env")
    result = world.devbox("changes", "accept", ".env")
    assert result.returncode != 0 and "API_TOKEN, whose value would be lost" in result.stderr
    assert file.read_text() == DOTENV
