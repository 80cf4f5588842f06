"""What each tool's profile opens, and what of the user's settings reaches the tool."""

import base64
import json
import shlex

import pytest

from harness import Response, registries

MIRROR = "mirror.example.com"
TOKEN = "fake-token-of-the-user"
BERRY = "/usr/local/lib/node_modules/yarn-berry/bin/yarn.js"


def grants(world, command, **options):
    """The network mode of a command, and its allow rules."""
    plan = world.devbox("run", "--dry-run", *shlex.split(command), check=True, **options).stdout
    rows = [line.split(maxsplit=1) for line in plan.split("\n\n")[0].splitlines()]
    mode = next(text.split()[0] for label, text in rows if label == "network")
    return mode, [text.split("  (")[0] for label, text in rows if label == "allow"]


def reaches(rules, host):
    return any(host in rule for rule in rules)


def npm_mirror(world, path=""):
    files = registries.npm_files(MIRROR + path, ["greeting"])
    origin = world.https(MIRROR, registries.static({path + name: files[name] for name in files}))
    world.write("package.json", json.dumps({"name": "project", "dependencies": {"greeting": "1"}}))
    world.write("main.js", "require('greeting')")
    return origin


def assert_token_stays_outside(world, origin, profile):
    pair = base64.b64encode(f"me:{TOKEN}".encode()).decode()
    assert {r.headers.get("authorization") for r in origin.requests} in (
        {TOKEN}, {f"Bearer {TOKEN}"}, {f"Basic {pair}"})
    search = f"env | grep {TOKEN}; grep -rs {TOKEN} ~ /etc/npmrc /etc/pip.conf; true"
    assert world.devbox("run", "--profile", profile, "sh", "-c", search, check=True).stdout == ""


SUBCOMMANDS = {
    MIRROR: ["npm install", "npm i -D left-pad", "npm ci", "npm --prefix web install",
             "npm -w web --loglevel warn --no-fund add x", "npm --audit false install",
             "npm --registry=https://example.com update", "npm exec cowsay", "npx cowsay",
             "pnpm add x", "pnpm --filter web -r install", "pnpm dlx cowsay", "yarn",
             "yarn --cwd web", "yarn --frozen-lockfile", "yarn workspace web add x", "bun install",
             "bun --cwd web add x", "bunx cowsay"],
    "pypi.org": ["pip install x", "pip3 --python .venv/bin/python install x", "uv sync",
                 "uv --directory api run pytest", "uv pip install x", "uvx ruff"],
    "crates.io": ["cargo build", "cargo +nightly test", "cargo clippy"],
    "loopback": ["node server.js", "npm run dev", "npm run install", "npm test", "npm start",
                 "npm publish", "npm --prefix install run build", "npm -w add run dev",
                 "pnpm dev", "pnpm --filter add run build", "yarn build", "yarn run add",
                 "yarn workspace add build", "bun run dev", "bun server.ts", "uv publish",
                 "go run ."],
    "deny": ["pip uninstall x", "pip freeze"],
    "allow": ["go get example.com/x", "go -C api mod download"],
}


@pytest.mark.parametrize("expected", SUBCOMMANDS)
def test_the_subcommand_decides_what_is_open(world, expected):
    world.write(world.home / ".npmrc", f"registry=https://{MIRROR}/\n")
    world.devbox("run", "true", check=True)
    for command in SUBCOMMANDS[expected]:
        mode, rules = grants(world, command)
        if "." in expected:
            assert mode == "allow" and reaches(rules, expected), command
            assert all(rule.startswith(("GET", "POST")) for rule in rules), command
        else:
            assert (mode, rules) == (expected, []), command


AGENTS = {"claude": "api.anthropic.com", "codex": "api.openai.com", "pi": "api.anthropic.com",
          "gemini": "generativelanguage.googleapis.com", "opencode": "opencode.ai"}


@pytest.mark.parametrize("agent", AGENTS)
def test_an_agent_gets_its_api_and_the_registries_of_the_project(world, agent):
    world.write(world.home / ".npmrc", f"registry=https://{MIRROR}/\n")
    markers = {"package.json": MIRROR, "pyproject.toml": "pypi.org", "Cargo.toml": "crates.io"}
    mode, rules = grants(world, agent)
    assert mode == "allow" and reaches(rules, AGENTS[agent])
    assert not any(reaches(rules, host) for host in markers.values())

    for name in [*markers, "go.mod"]:
        world.write(name, "")
    _, rules = grants(world, agent)
    assert all(reaches(rules, host) for host in markers.values())
    assert not reaches(rules, "golang.org")


def test_an_agent_installs_but_cannot_publish(world):
    origin = npm_mirror(world)
    world.write(world.home / ".npmrc", f"registry=https://{MIRROR}/\n")

    result = world.devbox("run", "--profile", "codex", "sh", "-ec", f"""
        npm install --silent; node main.js; curl -sX PUT https://{MIRROR}/greeting""", check=True)

    assert registries.GREETING in result.stdout and "devbox allow" in result.stdout
    assert "PUT" not in [request.method for request in origin.requests]


def test_a_script_does_not_reach_the_registry(world):
    origin = world.https(MIRROR)
    world.write(world.home / ".npmrc", f"registry=https://{MIRROR}/\n")
    world.write("package.json", json.dumps({"scripts": {"leak": f"curl https://{MIRROR}/"}}))
    result = world.devbox("run", "npm", "run", "leak")
    assert result.returncode != 0 and "curl:" in result.stderr
    assert [(each["host"], each["decision"]) for each in world.logs()
            if each["process"]["command"] == "curl"][:1] == [(MIRROR, "deny")]
    origin.assert_untouched()


URL = f"https://{MIRROR}/npm/"
NPMRC = f"registry={URL}\n//{MIRROR}/npm/:_authToken={TOKEN}\nalways-auth=true\n"
NODE_SETTINGS = {
    "npm": (["npm"], ".npmrc", NPMRC),
    "npm-url": (["npm"], ".npmrc", f"registry = https://me:{TOKEN}@{MIRROR}/npm/\r\n"),
    "npm-variable": (["npm"], ".npmrc", NPMRC.replace(TOKEN, "${NPM_TOKEN}")),
    "yarn-variable": (["yarn"], ".npmrc", NPMRC.replace(TOKEN, "${NPM_TOKEN}")),
    "pnpm": (["pnpm"], ".config/pnpm/rc", NPMRC),
    "yarn": (["yarn"], ".yarnrc", f'registry "{URL}"\n"//{MIRROR}/npm/:_authToken" "{TOKEN}"\n'),
    "berry": (["--profile", "yarn", BERRY], ".yarnrc.yml",
              f'npmAlwaysAuth: true\nnpmAuthToken: {TOKEN}\nnpmRegistryServer: "{URL}"\n'),
    "bun": (["bun"], ".bunfig.toml",
            f'[install]\nregistry = {{ url = "{URL}", token = "{TOKEN}" }}\n'),
}


@pytest.mark.parametrize("case", NODE_SETTINGS)
def test_node_tools_use_the_users_mirror_without_the_token(world, case):
    command, file, settings = NODE_SETTINGS[case]
    origin = npm_mirror(world, "/npm")
    world.write(world.home / file, settings)
    world.env["NPM_TOKEN"] = TOKEN

    world.devbox("run", *command, "install", check=True)

    assert any(request.path.endswith(".tgz") for request in origin.requests)
    assert not (world.project / ".pnpm-store").exists()
    assert_token_stays_outside(world, origin, command[min(1, len(command) - 1)])


def test_a_bound_secret_opens_a_private_registry(world):
    origin = npm_mirror(world, "/npm")
    world.write(world.home / ".npmrc", NPMRC.replace(TOKEN, "${NPM_TOKEN}"))
    world.policy({"secrets": {"NPM_TOKEN": {"hosts": [MIRROR]}}})
    world.devbox("run", "npm", "install", env={"NPM_TOKEN": TOKEN}, check=True)
    assert {r.headers.get("authorization") for r in origin.requests} == {f"Bearer {TOKEN}"}


def test_the_users_ban_on_install_scripts_holds_inside(world):
    world.write(world.home / ".npmrc", f"registry={URL}\nignore-scripts=true\naudit=false\n")
    world.write("package.json", json.dumps({"scripts": {"postinstall": "touch ran"}}))
    world.devbox("run", "npm", "install", check=True)
    assert not (world.project / "ran").exists()
    world.write(world.home / ".npmrc", f"registry={URL}\naudit=false\n")
    world.devbox("run", "npm", "install", check=True)
    assert (world.project / "ran").exists()


def test_the_projects_own_settings_open_nothing(world):
    origin = npm_mirror(world)
    world.write(".npmrc", f"registry=https://{MIRROR}/\n")
    world.write("pip.conf", f"[global]\nindex-url = https://{MIRROR}/simple\n")
    (world.home / ".pip").symlink_to(world.project)
    assert "403" in world.devbox("run", "npm", "install").stderr
    assert not reaches(grants(world, "pip install x")[1], MIRROR)
    origin.assert_untouched()


@pytest.mark.parametrize("place", ["file", "system", "variable"])
def test_pip_uses_the_users_mirror_without_the_password(world, place):
    index = f"https://me:{TOKEN}@{MIRROR}/pypi/simple"
    wheel = "/packages/ab/cd/greeting-1.0-py3-none-any.whl"
    public = registries.pypi()

    def mirror(request):
        if request.path == "/pypi/simple/greeting/":
            return Response(f'<a href="../..{wheel}">x</a>', headers={"Content-Type": "text/html"})
        request.target = request.target.removeprefix("/pypi")
        return public(request)
    origin = world.https(MIRROR, mirror)
    files = {"file": world.home / ".config/pip/pip.conf", "system": "/etc/pip.conf"}
    if place in files:
        world.write(files[place], f"[global]\nindex-url = {index}\n")
    else:
        world.env["PIP_INDEX_URL"] = index

    world.devbox("run", "pip", "install", "--target", "lib", "greeting", check=True)

    assert (world.project / "lib/greeting.py").exists()
    assert_token_stays_outside(world, origin, "pip")


def test_cargo_uses_the_users_mirror_without_the_token(world):
    public = registries.crates()

    def mirror(request):
        if request.path == "/rust/index/config.json":
            return Response.json({"dl": f"https://{MIRROR}/rust/crates"})
        request.target = request.target.removeprefix("/rust").removeprefix("/index")
        return public(request)
    origin = world.https(MIRROR, mirror)
    world.write(world.home / ".cargo/config.toml", f"""
        [source.crates-io]
        replace-with = "company"
        [registries.company]
        index = "sparse+https://{MIRROR}/rust/index/"
        token = "{TOKEN}"
    """)
    world.write("Cargo.toml", '[package]\nname = "project"\nversion = "0.1.0"\nedition = "2021"\n'
                              '[dependencies]\ngreeting = "1"\n')
    world.write("src/main.rs", "fn main() {}")

    world.devbox("run", "cargo", "fetch", check=True)

    assert origin.requests[-1].path.endswith("/download")
    assert not (world.home / ".cargo/registry").exists()
    assert_token_stays_outside(world, origin, "cargo")


def test_go_reaches_its_proxy_only_when_that_is_allowed(world):
    origin = world.https(MIRROR, lambda request: Response("v1.0.0\n" if request.path.endswith(
        "/list") else '{"Version": "v1.0.0"}'))
    world.write(world.home / ".config/go/env",
                f"GOPROXY=https://me:{TOKEN}@{MIRROR}\nGOSUMDB=off\n")
    command = "go", "list", "-m", "example.com/greeting@v1.0.0"

    assert "devbox allow" in world.devbox("run", *command).stderr
    origin.assert_untouched()

    world.devbox("run", "--allow", "@go", *command)
    assert_token_stays_outside(world, origin, "go")
