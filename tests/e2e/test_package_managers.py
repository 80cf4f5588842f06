"""With the user's own settings, each package manager does inside what it does outside.

The tools are the current ones. A job runs in a copy of the project on the host, and then under
`devbox run` with no flag; the two must end alike, and fetch the same with the same credentials.
"""

import base64
import contextlib
import datetime
import hashlib
import io
import json
import shlex
import shutil
import zipfile
from pathlib import Path

import pytest

from harness import Response, current_tools, machine, registries
from harness.current_tools import BERRY, LIB, MODULES, link
from harness.pki import Authority
from projects import make_repository

MIRROR = "mirror.example.com"
TOKEN = "fake-Token-0f-the-user"
PAIR = base64.b64encode(f"me:{TOKEN}".encode()).decode()
BASIC, BEARER = f"Basic {PAIR}", f"Bearer {TOKEN}"


@pytest.fixture
def world():
    with contextlib.closing(current_tools.world()) as made:
        yield made


class Registry:
    """Serves `files` below `path`, to requests with `login` alone."""

    def __init__(self, world, files, login=None, host=MIRROR, path="", **options):
        self.served = set()

        def handle(request):
            if login and request.headers.get("authorization") != login:
                return Response("", 401, {"WWW-Authenticate": 'Basic realm="mirror"'})
            request.target = request.target.removeprefix(path)
            response = files(request)
            if response.status == 200:
                self.served.add((request.method, request.path))
            return response
        self.origin = world.https(host, handle, **options)


def compare(world, command, registry, made=()):
    """Returns the run inside, and which of the paths in `made` it left."""
    copy, tool = world.home / "copy", command.split()[0]
    shutil.rmtree(copy, ignore_errors=True)
    world.sh(f"cp -r . {copy}")
    registry.served = set()
    outside = world.run(*shlex.split(command), cwd=copy)
    fetched, registry.served = registry.served, set()
    assert fetched, outside.stdout + outside.stderr

    inside = world.devbox("run", *shlex.split(command))

    left = [name for name in made if (world.project / name).exists()]
    assert (inside.returncode, registry.served, left) == (
        outside.returncode, fetched, [name for name in made if (copy / name).exists()]
    ), inside.stdout + inside.stderr + outside.stdout + outside.stderr
    assert "come along" not in inside.stderr and "denied" not in inside.stderr, inside.stderr
    profile = {"python": "pip", "./gradlew": "gradle", "apt-get": "none"}.get(tool, tool)
    search = "env; find ~ /run/devbox -type f -size -99k -exec cat {} +"
    seen = world.devbox("run", "--profile", profile, "--proxy", "sh", "-c", search).stdout
    assert "DEVBOX_SANDBOX" in seen and TOKEN not in seen and PAIR not in seen
    return inside, left


def write_home(world, files):
    for name, text in files.items():
        if name.startswith("$"):
            world.env[name[1:]] = text
        else:
            world.write(world.home / name, text, 0o755 if text.startswith("#!") else 0o600)


def node_project(world, host=MIRROR, path="/npm", **manifest):
    """Its one dependency has an old version, and one of today."""
    files = registries.npm_files(host + path, ["greeting"])
    document = json.loads(files["/greeting"].body)
    young = json.loads(json.dumps(document["versions"]["1.0.0"]).replace("1.0.0", "1.1.0"))
    document["versions"]["1.1.0"] = young
    document["dist-tags"]["latest"] = "1.1.0"
    document["time"]["1.1.0"] = f"{datetime.datetime.utcnow():%Y-%m-%dT%H:%M:%S}.000Z"
    archive = registries.tarball({"package/package.json": '{"name":"greeting","version":"1.1.0"}'})
    young["dist"] |= {"shasum": hashlib.sha1(archive).hexdigest(), "integrity": "sha512-" +
                      base64.b64encode(hashlib.sha512(archive).digest()).decode()}
    files |= {"/greeting": Response.json(document),
              "/greeting/-/greeting-1.1.0.tgz": Response(archive),
              "/-/npm/v1/security/audits": Response.json(
                  {"advisories": {}, "metadata": {"vulnerabilities": {}}})}
    world.write("package.json", json.dumps({"name": "project", "dependencies": {"greeting": "1"},
                                            "scripts": {"postinstall": "touch ran"}, **manifest}))
    return registries.static(files)


URL = f"https://{MIRROR}/npm/"
KEY = f"//{MIRROR}/npm/"
CAREFUL = {
    "npm": ("npm", {".npmrc": f"registry={URL}\nignore-scripts=true\nmin-release-age=7\n"
                              f"{KEY}:_authToken={TOKEN}\n"}),
    "npm-variables": ("npm", {"$npm_config_registry": URL, "$NPM_CONFIG_IGNORE_SCRIPTS": "true",
                              "$npm_config_min_release_age": "7",
                              ".npmrc": f"//{MIRROR}/:_authToken=${{T}}\r\n", "$T": TOKEN}),
    "pnpm": ("pnpm", {
        ".config/pnpm/config.yaml":
            f"registry: {URL}\nignoreScripts: true\nminimumReleaseAge: 1440\n",
        ".config/pnpm/auth.ini": f"{KEY}:_authToken={TOKEN}\n"}),
    "pnpm-login": ("pnpm", {
        "$PNPM_CONFIG_HOME": "/home/tester/moved", "$pnpm_config_ignore_scripts": "true",
        "moved/config.yaml": f"registries:\n  default: {URL}\nminimumReleaseAge: 1440\n"
                             f"_auth:\n  {URL}:\n    '@':\n      authToken: {TOKEN}\n"}),
    "bun": ("bun", {".bunfig.toml": f"""[install]
        registry = {{ url = "{URL}", token = "$T" }}
        ignoreScripts = true
        minimumReleaseAge = 86400""", "$T": TOKEN}),
}


@pytest.mark.parametrize("case", CAREFUL)
def test_the_mirror_the_token_and_the_safety_settings_hold(world, case):
    tool, home = CAREFUL[case]
    registry = Registry(world, node_project(world), BEARER, path="/npm")
    public = world.https("registry.npmjs.org")
    write_home(world, home)

    inside, left = compare(world, f"{tool} install", registry, ["ran", ".pnpm-store"])

    assert (inside.returncode, left) == (0, [])
    assert json.loads((world.project / "node_modules/greeting/package.json").read_text())[
        "version"] == "1.0.0"
    public.assert_untouched()


NODE_LOGINS = {
    "pair": ("npm", BASIC, {".npmrc": f"registry={URL}\n{KEY}:_auth={PAIR}\n"}),
    "password": ("npm", BASIC, {".npmrc": f"registry={URL}\n{KEY}:username=me\n{KEY}:_password="
                                          f'"{base64.b64encode(TOKEN.encode()).decode()}"\n'}),
    "helper": ("pnpm", BEARER, {
        ".npmrc": f"registry={URL}\n{KEY}:tokenHelper=/home/tester/helper\n",
        "helper": f"#!/bin/sh\necho Bearer {TOKEN}\n"}),
    "yarn": ("yarn", BEARER, {".yarnrc.yml": f"npmRegistryServer: {URL}\nnpmAlwaysAuth: true\n"
                                             f"npmAuthToken: {TOKEN}\nnpmMinimalAgeGate: 3d\n"}),
    "yarn-pair": ("yarn", BASIC, {".yarnrc.yml": f"""npmRegistryServer: {URL}\nnpmRegistries:
        "{KEY[:-1]}": {{npmAlwaysAuth: true, npmAuthIdent: "me:{TOKEN}"}}\n"""}),
}


@pytest.mark.parametrize("case", NODE_LOGINS)
def test_each_form_of_login_works_at_a_private_address(world, case):
    tool, login, home = NODE_LOGINS[case]
    registry = Registry(world, node_project(world), login, path="/npm", address="private")
    write_home(world, home)
    assert compare(world, f"{tool} install", registry)[0].returncode == 0


def test_a_login_only_downloads_and_never_comes_back(world):
    origin = world.https(MIRROR, lambda request: Response(
        request.headers.get("authorization", "none") + "\n", headers={"Set-Cookie": "session=1"}))
    write_home(world, {".npmrc": f"registry={URL}\n//{MIRROR}/:_authToken={TOKEN}\n"})
    requests = [f"-i {URL}a", f"-X PUT {URL}a", f"https://{MIRROR}/api",
                f"--path-as-is {URL}../api", f"-H 'X-HTTP-Method-Override: PUT' {URL}a",
                f"-H 'Authorization: Bearer own' {URL}a"]

    result = world.devbox("run", "--net", "sh", "-c", ";".join(f"curl -s {r}" for r in requests))

    assert [request.headers.get("authorization") for request in origin.requests] == [
        BEARER, None, None, None, None, "Bearer own"]
    assert TOKEN not in result.stdout and "session" not in result.stdout


def test_a_token_that_the_user_passes_in_can_publish(world):
    origin = world.https(MIRROR, lambda request: Response.json({}))
    write_home(world, {".npmrc": f"registry={URL}\n{KEY}:_authToken=${{T}}\n", "$T": TOKEN})
    world.write("package.json", '{"name": "project", "version": "1.0.0"}')
    world.devbox("run", "--allow", MIRROR, "--env", "T", "npm", "publish", check=True)
    assert [r.headers["authorization"] for r in origin.requests if r.method == "PUT"] == [BEARER]


@pytest.mark.parametrize("setting", ["cafile=~/ca.pem", 'ca="{text}"'])
def test_the_users_ca_holds_for_the_registry_alone(world, setting):
    company = Authority("Company")
    registry = Registry(world, node_project(world), path="/npm", tls=company.server_context(MIRROR))
    other = world.https("example.com", tls=company.server_context("example.com"))
    line = setting.format(text=company.certificate.replace("\n", "\\n"))
    write_home(world, {".npmrc": f"registry={URL}\n{line}\n", "ca.pem": company.certificate})

    assert compare(world, "npm install", registry)[0].returncode == 0

    world.devbox("run", "--allow", "example.com", "curl", "https://example.com")
    assert other.requests == []


def test_what_stays_outside_is_named_with_its_remedy(world):
    write_home(world, {".npmrc": f"""
        registry=http://localhost:4873/
        @a:registry=http://me:{TOKEN}@{MIRROR}/
        https-proxy=http://me:{TOKEN}@proxy.example.com
        vendor_licence={TOKEN}
        a-setting-of-tomorrow=true"""})
    result = world.devbox("run", "--proxy", "--profile", "npm", "--allow", "@npm", "cat",
                          world.home / ".npmrc", check=True)
    for text in "--host-port 4873", "only over HTTPS", "network.upstream.url", "vendor_licence of":
        assert text in result.stderr
        assert text in world.devbox("doctor", "npm", "install").stdout
    assert "tomorrow=true" in result.stdout and TOKEN not in result.stdout + result.stderr


@pytest.mark.parametrize("tool, file, line, key", [
    ("npm config", ".npmrc", "registry={}", "registry"),
    ("python -m pip config", ".config/pip/pip.conf", "[global]\nindex-url = {}",
     "global.index-url")])
def test_the_users_change_wins_over_a_file_that_the_tool_rewrote(world, tool, file, line, key):
    def config(*words):
        return world.devbox("run", *tool.split(), *words, check=True).stdout.strip()
    own = "global.retries" if "pip" in tool else "fetch-retries"
    write_home(world, {file: line.format("https://old.example.com/")})
    config("set", own, "7")
    write_home(world, {file: line.format(URL)})
    assert (config("get", key), config("get", own)) == (URL, "7")


def test_settings_above_the_project_hold_and_open_nothing(world):
    registry = Registry(world, node_project(world), path="/npm")
    write_home(world, {"work/.yarnrc.yml": f"npmRegistryServer: {URL}\n"})
    world.sh("cp -r . ~/work/app")
    result = world.devbox("run", "yarn", "install", cwd=world.home / "work/app")
    assert result.returncode != 0 and MIRROR in result.stderr
    registry.origin.assert_untouched()


@pytest.mark.parametrize("version, audit", [(4, "yarn npm audit"), (1, "yarn audit")])
def test_yarn_alone_installs_and_audits(world, version, audit):
    if version == 1:
        link("yarn", machine.NODE_MODULES / "yarn/bin/yarn.js")
    host = "registry.yarnpkg.com"
    registry = Registry(world, node_project(world, host, ""), host=host)
    world.write(".yarnrc.yml", "nodeLinker: node-modules\n")
    for command in "yarn install", audit:
        assert compare(world, command, registry)[0].returncode == 0


@pytest.mark.parametrize("first", ["inside", "outside"])
def test_yarn_runs_through_corepack(world, first):
    link("yarn", MODULES / "corepack/dist/yarn.js")
    host = "registry.yarnpkg.com"
    Registry(world, node_project(world, host, "", packageManager="yarn@4.19.0"), host=host)
    download = world.https("repo.yarnpkg.com", registries.static(
        {"/4.19.0/packages/yarnpkg-cli/bin/yarn.js": Response(BERRY.read_bytes())}))
    if first == "inside":
        world.devbox("run", "yarn", "install", check=True)
    else:
        world.sh("yarn --version")
    for command in ["yarn", "--version"], ["sh", "-c", "yarn --version"]:
        assert world.devbox("run", *command, check=True).stdout == "4.19.0\n"
    assert len(download.requests) == 1


def python_index(request):
    wheel = "/packages/ab/cd/greeting-1.0-py3-none-any.whl"
    if request.path == "/simple/greeting/":
        return Response(f'<a href="../..{wheel}">{wheel.split("/")[-1]}</a>',
                        headers={"Content-Type": "text/html"})
    return registries.pypi()(request)


INDEX = f"https://{MIRROR}/pypi/simple"
WITH_LOGIN = INDEX.replace("//", f"//me:{TOKEN.replace('-', '%2D')}@")
PIP = "python -m pip install --target lib greeting"
UV = "uv pip install --python python --target lib greeting"
PYTHON = {
    "pip": (PIP, {".config/pip/pip.conf": f"[global]\nindex-url = {WITH_LOGIN}\ncert = {{ca}}\n"}),
    "netrc": (PIP, {"$PIP_INDEX_URL": INDEX, "$PIP_CERT": "{ca}",
                    ".netrc": f"machine a.test login a password b\n"
                              f"machine {MIRROR}\n  login me\n  password {TOKEN}\n"}),
    "uv": (UV, {".config/uv/uv.toml": f'[[index]]\nname = "our-corp"\nurl = "{INDEX}"\n'
                                      'default = true\nauthenticate = "always"\n',
                "$UV_INDEX_OUR_CORP_USERNAME": "me", "$UV_INDEX_OUR_CORP_PASSWORD": TOKEN,
                "$SSL_CERT_FILE": "{ca}"}),
}


@pytest.mark.parametrize("case", PYTHON)
def test_python_installs_from_a_private_index(world, case):
    command, home = PYTHON[case]
    company = Authority("Company")
    ca = world.write(world.home / "ca.pem", company.certificate)
    registry = Registry(world, python_index, BASIC, path="/pypi",
                        tls=company.server_context(MIRROR))
    write_home(world, {"$PIP_DISABLE_PIP_VERSION_CHECK": "1",
                       **{name: text.replace("{ca}", str(ca)) for name, text in home.items()}})
    assert compare(world, command, registry, ["lib/greeting.py"])[1]


def test_pips_demand_for_hashes_holds(world):
    registry = Registry(world, python_index, path="/pypi")
    write_home(world, {".config/pip/pip.conf":
                       f"[global]\nindex-url = {INDEX}\ndisable-pip-version-check = true\n"
                       "[install]\nrequire-hashes = true\n"})
    assert "--require-hashes" in compare(world, PIP, registry)[0].stderr


def rust_project(world):
    world.write("Cargo.toml", '[package]\nname = "project"\nversion = "0.1.0"\nedition = "2021"\n'
                              '[dependencies]\ngreeting = "1"\n')
    world.write("src/main.rs", "fn main() {}")


PROVIDER = f"""#!/bin/sh
    echo '{{"v":[1]}}'; read -r request
    case $request in *'"read"'*) ;; *) exit 1; esac
    printf '{{"Ok":{{"kind":"get","token":"{TOKEN}",'
    echo '"cache":"session","operation_independent":true}}}}'
"""
CARGO = {
    "file": ('"cargo:token"',
             {".cargo/credentials.toml": f'[registries.our-corp]\ntoken = "{TOKEN}"'}),
    "variable": ('"cargo:token"', {"$CARGO_REGISTRIES_OUR_CORP_TOKEN": TOKEN}),
    "command": ('"cargo:token-from-stdout cat /home/tester/token"', {"token": TOKEN + "\n"}),
    "provider": ('"/home/tester/provider"', {"provider": PROVIDER}),
}


@pytest.mark.parametrize("case", CARGO)
def test_cargo_fetches_from_a_private_registry(world, case):
    provider, home = CARGO[case]
    public = registries.crates()

    def files(request):
        if request.path == "/index/config.json":
            return Response.json({"dl": f"https://{MIRROR}/rust/crates", "auth-required": True})
        request.target = request.target.removeprefix("/index")
        return public(request)
    registry = Registry(world, files, TOKEN, path="/rust")
    rust_project(world)
    write_home(world, {**home, ".cargo/config.toml": f"""
        source.crates-io.replace-with = "our-corp"
        registries.our-corp.index = "sparse+https://{MIRROR}/rust/index/"
        registry.global-credential-providers = [{provider}]"""})
    assert compare(world, "cargo fetch", registry)[0].returncode == 0


def test_go_downloads_from_a_private_proxy_once_that_is_allowed(world):
    registry = Registry(world, registries.static({
        "/example.com/greeting/@v/v1.0.0.info": Response('{"Version": "v1.0.0"}'),
        "/example.com/greeting/@v/v1.0.0.mod": Response("module example.com/greeting\n")}), BASIC)
    write_home(world, {".config/go/env": f"GOPROXY=https://{MIRROR}\nGOSUMDB=off\nGOVCS=*:off\n",
                       ".netrc": f"machine {MIRROR} login me password {TOKEN}\n"})
    world.devbox("allow", "@go", check=True)
    assert compare(world, "go list -m example.com/greeting@v1.0.0", registry)[0].returncode == 0
    assert world.devbox("run", "go", "env", "GOVCS").stdout == "*:off\n"


def trust_in_java(world):
    world.write("/tmp/ca.pem", world.authority.certificate)
    world.sh("keytool -importcert -noprompt -file /tmp/ca.pem -keystore /tmp/ca -storepass secret")
    world.env["JAVA_TOOL_OPTIONS"] = (
        "-Djavax.net.ssl.trustStore=/tmp/ca -Djavax.net.ssl.trustStorePassword=secret")


@pytest.mark.parametrize("tool, login, file, text, placed", [
    ("mvn", {".m2/settings.xml": "<settings><servers><server><id>corp</id>"
             f"<password>{TOKEN}</password></server></servers></settings>"},
     "pom.xml", "<repository><id>corp</id></repository>",
     {".m2/settings.xml": "<settings><profiles><profile><repositories><repository><id>corp</id>"
      f"<url>https://{MIRROR}</url></repository></repositories></profile></profiles><servers>"
      f"<server><id>corp</id><password>{TOKEN}</password></server></servers></settings>"}),
    ("cargo", {".cargo/credentials.toml": f"[registries.corp]\ntoken = '{TOKEN}'"},
     ".cargo/config.toml", "[registries.corp]",
     {".cargo/config.toml": f"[registries.corp]\nindex = 'sparse+https://{MIRROR}/'"}),
    ("uvx", {"$UV_INDEX_CORP_PASSWORD": TOKEN}, "pyproject.toml", "[[tool.uv.index]]\nname='corp'",
     {".config/uv/uv.toml": f"[[index]]\nname = 'corp'\nurl = 'https://{MIRROR}/simple'"}),
    ("gradle", {".gradle/gradle.properties": f"corpUsername=me\ncorpPassword={TOKEN}"},
     "build.gradle", "maven { name = 'corp' }",
     {".gradle/init.gradle": f"maven {{ name = 'corp'\n url = 'https://{MIRROR}' }}"})])
def test_a_login_for_a_registry_that_only_the_project_names_waits_for_its_url(
        world, tool, login, file, text, placed):
    def said():
        return world.devbox("run", "--profile", tool, "true", check=True).stderr

    write_home(world, login)
    assert "come along" not in said()
    world.write(file, text)
    assert f"only the project's {file} says where" in said() and f"~/{[*placed][0]}" in said()
    write_home(world, placed)
    assert "come along" not in said()
    listed = world.devbox("doctor", tool).stdout
    assert f"the login for https://{MIRROR}" in listed and TOKEN not in listed


def test_the_authors_page_is_no_mirror(world):
    write_home(world, {".npmrc": "init-author-url=https://me.example.org\n"})
    assert world.devbox("policy", "check", "--allow", "@npm", "me.example.org").returncode == 1
    assert "me.example.org" in world.devbox("run", "npm", "get", "init-author-url").stdout


def test_maven_goes_to_the_users_mirror(world):
    trust_in_java(world)
    registry = Registry(world, registries.maven_central(), BASIC)
    central = world.https("repo.maven.apache.org")
    write_home(world, {"$SECRET": TOKEN, ".m2/settings.xml": f"""<?xml version="1.0"?>
        <settings xmlns="http://maven.apache.org/SETTINGS/1.0.0"><!-- {TOKEN} -->
          <mirrors><mirror>
            <id>corp</id><url>https://{MIRROR}/maven2</url><mirrorOf>*</mirrorOf>
          </mirror></mirrors>
          <servers>
            <server><id>other</id><username>you</username><password>not-this-one</password></server>
            <server><id>corp</id><username>me</username><password>${{env.SECRET}}</password></server>
          </servers>
        </settings>"""})
    world.write("pom.xml", """<project><modelVersion>4.0.0</modelVersion>
        <parent><groupId>org.example</groupId><artifactId>greeting</artifactId>
        <version>1.0</version></parent><artifactId>project</artifactId></project>""")
    assert compare(world, "mvn --batch-mode validate", registry)[0].returncode == 0
    central.assert_untouched()


def test_gradles_wrapper_downloads_it_and_it_goes_to_the_users_mirror(world):
    trust_in_java(world)
    registry = Registry(world, registries.maven_central(), BASIC)
    installation = next((LIB / "gradle/share").glob("gradle-*"))
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w") as zipped:
        for file in installation, *installation.rglob("*"):
            zipped.write(file, file.relative_to(installation.parent))
    release = "https://github.com/gradle/gradle-distributions/releases/download/v9.3.1/gradle.zip"
    for host, target in (("services.gradle.org", release),
                         ("github.com", "https://release-assets.githubusercontent.com/1")):
        world.https(host, lambda request, target=target: Response("", 307, {"Location": target}))
    world.https("release-assets.githubusercontent.com",
                lambda request: Response(archive.getvalue()))
    write_home(world, {
        ".gradle/gradle.properties":
            f"corpUser=me\ncorpPassword={TOKEN}\norg.gradle.daemon=false\n",
        ".gradle/init.d/mirror.gradle": f"""// It was {TOKEN}.
            allprojects {{ repositories {{ maven {{
                url = 'https://{MIRROR}/maven2'
                credentials {{ username = corpUser; password = findProperty('corpPassword') }}
            }} }} }}"""})
    world.write("settings.gradle", "")
    world.write("build.gradle", """configurations { needed }
        dependencies { needed 'org.example:greeting:1.0@pom' }
        tasks.register('fetch', Copy) { from configurations.needed; into 'out' }""")
    world.sh("gradle wrapper --no-validate-url")
    assert compare(world, "./gradlew fetch", registry, ["out/greeting-1.0.pom"])[1]


def test_apt_downloads_from_the_lists_that_the_host_has(world):
    world.write("/tmp/deb/DEBIAN/control",
                "Package: greeting\nVersion: 1\nArchitecture: all\nMaintainer: a\nDescription: a\n")
    world.sh("""mkdir /tmp/repo; cd /tmp/repo
        dpkg-deb -b ../deb greeting.deb; dpkg-scanpackages . >Packages""")
    registry = Registry(world, registries.static(
        {f"/./{file.name}": Response(file.read_bytes()) for file in Path("/tmp/repo").iterdir()}))
    for directory in "/var/lib/apt/lists", "/etc/apt":
        machine.bind(world.write(f"/tmp/own{directory}/preferences", "").parent, Path(directory))
    world.write("/etc/apt/sources.list", f"deb [trusted=yes] https://{MIRROR}/ ./\n")
    world.sh("apt-get update -o Dir::Cache=/tmp/cache")
    world.devbox("allow", "@apt", check=True)
    assert compare(world, "apt-get download greeting", registry, ["greeting_1_all.deb"])[1]


@pytest.mark.parametrize("commit", ["-a", "file.js", "--amend -a"])
def test_a_host_hook_that_runs_a_shimmed_tool_refuses_as_before(world, commit):
    world.write("file.js", "")
    world.write(".gitignore", "node_modules\n")
    world.write("package.json", '{"lint-staged": {"*.js": ["sed -i s/var/let/", "node --check"]}}')
    make_repository(world, f"mkdir -p node_modules/.bin; ln -s {MODULES}/.bin/lint-staged $_")
    world.write(".git/hooks/pre-commit", "#!/bin/sh\nnpx lint-staged\n", 0o755)
    job = f"""start=$(git rev-parse HEAD)
        for text in 'var (' 'var a'; do
            echo "$text" >file.js; git commit -qm next {commit} >&2; echo "$? $(git show :file.js)"
            git status --short; git show HEAD:file.js
        done; git stash list; git reset -q --hard $start"""
    before = world.run("bash", "-ic", job).stdout
    world.devbox("setup", "--yes", check=True)
    after = world.run("bash", "-ic", job)
    assert after.stdout == before, after.stderr
    assert before.startswith("1 ") and before.endswith("let a\n")
    assert len(list(world.home.glob(".local/state/devbox/projects/*/homes/npx"))) == 1


def test_tools_find_each_others_downloads_and_agents_do_not(world):
    for host in "index.crates.io", "static.crates.io":
        world.https(host, registries.crates())
    rust_project(world)
    world.write("Makefile", "all:\n\tcargo fetch --offline\n")
    world.write("package.json", '{"scripts": {"test": "test -e ~/.cache/browser -a ! -e ~/.note"}}')
    world.devbox("run", "--profile", "npx", "sh", "-c", "touch ~/.cache/browser ~/.note",
                 check=True)
    world.devbox("run", "cargo", "fetch", check=True)

    world.devbox("run", "npm", "test", check=True)
    world.devbox("run", "make", check=True)
    world.devbox("run", "--profile", "codex", "sh", "-ec",
                 "test ! -e ~/.cache/browser; test ! -e ~/.cargo/registry", check=True)

    world.devbox("run", "--fork-cleanup", "rm", world.home / ".cache/browser", check=True)
    world.devbox("run", "npm", "test", check=True)
    world.devbox("clean", check=True)
    assert world.devbox("run", "npm", "test").returncode == 1


def test_what_a_home_downloaded_by_itself_joins_the_shared_downloads(world):
    world.devbox("run", "sh", "-c", "mkdir ~/.cache/a; touch ~/.cache/a/shared", check=True)
    homes, = world.home.glob(".local/state/devbox/projects/*/homes")
    world.write(homes / "npm/.cache/a/own", "")
    world.write(homes / "npm.lock", "")
    for profile in "npm", "none":
        listing = world.devbox("run", "--profile", profile, "ls", world.home / ".cache/a").stdout
        assert listing == "own\nshared\n"
