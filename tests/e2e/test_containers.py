"""--with containers: real podman and Docker clients, on images made of this machine's programs."""

import contextlib
import json
import os
import signal
from pathlib import Path

import pytest

from harness import conda, engines, linux, machine, npm, wait_until
from harness.images import Layer, Registry, busybox, write_image

WITH = ("run", "--with", "containers")
NODE = Path("/usr/local/lib/node")
MODULES = Path("/usr/local/lib/current/node_modules")


@pytest.fixture
def world():
    shared = {NODE: conda.install("nodejs=26.10.0", True).parents[1],
              MODULES: npm.install(npm.CURRENT_TOOLS)}
    with contextlib.closing(engines.world_with_podman(shared)) as made:
        write_image(made.project / "base.tar", "docker.io/library/base:latest", busybox())
        yield made


def script(text):
    return "bash", "-ec", f"docker load -qi base.tar >/dev/null\n{text}"


def inside(world, text, *flags, **options):
    return world.devbox(*WITH, *flags, *script(text), check=True, **options).stdout


def add_curl_image(world):
    write_image(world.project / "base.tar", "docker.io/library/base:latest", busybox(),
                Layer().programs("/usr/bin/curl").file("etc/ssl/certs/ca-certificates.crt"))


def foreign_files(directory):
    return [path for path in directory.rglob("*") if path.lstat().st_uid != directory.stat().st_uid]


def test_the_engine_starts_on_first_use_and_only_images_outlast_the_run(world):
    world.write("app/Dockerfile", "FROM base\nRUN echo built >/note\nUSER app\n")
    first = world.start("devbox", *WITH, "bash", "-ec", """
        echo idle; read line
        docker load -qi base.tar; docker build -qt app app
        docker run --rm base sh -c 'exit 7' || echo "status $?"
        echo piped | docker run --rm -i --init base cat
        docker network create lasting; docker run -d -v data:/data -u 999 base sleep 1000""")
    first.wait_for("idle\n")
    assert not any("podman" in words[0] for words in world.processes().values() if words)
    first.send("\n")
    assert first.wait() == 0, first.stderr
    assert "status 7\npiped\n" in first.stdout
    wait_until(lambda: not world.processes())

    second = world.devbox(*WITH, "sh", "-ec", """
        docker ps -aq; docker volume ls -q; docker network ls -qf name=lasting
        docker run --rm app sh -c 'cat /note; id -u'""", check=True)
    assert second.stdout == "built\n999\n"
    [store] = world.home.glob(".local/state/devbox/projects/*/containers")
    assert not list((store / "runs").iterdir())

    assert "containers" in world.devbox("clean", "containers", check=True).stdout
    assert not store.exists()


def test_traffic_is_judged_and_logged_under_the_containers_name(world):
    add_curl_image(world)
    allowed, other = world.https("example.com"), world.https("example.org")
    world.write("app/Dockerfile", "FROM base\nRUN curl -fsS https://example.com/build >/note\n")
    output = inside(world, """
        docker network create own >/dev/null; docker build -qt app app >/dev/null
        docker run --name plain app sh -c 'cat /note
            env -i /usr/bin/curl -sS https://example.com/a'
        docker run --name bridged --network own base curl -sS https://example.com/b
        docker run --name hosted --network host base curl -sS https://example.com/c
        docker run --name denied base curl -so/dev/null -w '%{http_code}' https://example.org/d
        docker image inspect app | grep -c SSL_CERT_FILE || true""", "--allow", "example.com")

    assert output.split() == [word for path in ("build", "a", "b", "c") for word in (
        "hello", "from", f"example.com/{path}")] + ["4030"]
    assert len(allowed.requests) == 4
    other.assert_untouched()
    assert {r["path"]: (r["decision"], r["process"]["command"])
            for r in world.logs() if r["protocol"] == "https"} == {
        "/build": ("allow", "container engine"), "/a": ("allow", "container plain"),
        "/b": ("allow", "container bridged"), "/c": ("allow", "container hosted"),
        "/d": ("deny", "container denied")}


def test_a_bind_of_the_project_shows_the_view_to_any_user(world):
    world.write(".env", "API_TOKEN=a-real-value-0123456789abcdef\n")
    output = inside(world, """docker run --rm -u 999 -v "$PWD:/src" -w /src base sh -ec '
        cat .env; echo trap >.envrc; mkdir -m 700 made; echo text >made/file
        chown 7:7 made/file'""")
    assert "API_TOKEN=" in output and "a-real-value" not in output
    assert not (world.project / ".envrc").exists()
    assert (world.project / "made/file").read_text() == "text\n"
    assert not foreign_files(world.project)


@pytest.mark.parametrize("user", [0, 999])
def test_sqlite_in_a_bind_of_the_project_can_use_its_write_ahead_log(world, user):
    write_image(world.project / "base.tar", "docker.io/library/base:latest", busybox(),
                Layer().programs("/usr/bin/sqlite3"))
    assert inside(world, f"""docker run --rm -u {user} -v "$PWD:/src" base sqlite3 /src/app.db \
        'pragma journal_mode=wal; create table t(a); insert into t values(7)'""") == "wal\n"
    assert world.sh("sqlite3 app.db 'select a from t'").stdout == "7\n"


def test_a_privileged_container_reaches_no_more_than_the_sandbox(world):
    add_curl_image(world)
    secret = world.write(world.home / ".ssh/id_ed25519", "a private key")
    local = world.http("localhost", port=8080, address="127.0.0.1")
    world.write("probe", f"""
        try() {{ if "$@" >/dev/null 2>&1; then echo "can $*"; fi; }}
        try test -e /host{world.project}/probe
        try cat /host{secret} /proc/1/root{secret}
        try grep -q 'private key' /proc/1/root{secret}
        try grep -qa HOST_ONLY /proc/*/environ
        try ls /host/dev/fuse
        mount -o remount,bind,rw /host/usr; umount -l /host{world.project}
        try touch /host/usr/local/planted
        try test -e /host{secret}
        try ip link add own type dummy
        try ip route del default
        try curl -V
        try curl -m5 http://127.0.0.1:8080
        try sh -c 'echo 1 >/proc/sys/net/ipv4/ip_forward'
        grep Seccomp: /proc/self/status""")
    output = inside(world, """docker run --rm -i --privileged --network host \
        -v /:/host base sh <probe""", env={"HOST_ONLY": "1"})
    assert output == f"can test -e /host{world.project}/probe\ncan curl -V\nSeccomp:\t2\n"
    local.assert_untouched()


@pytest.mark.parametrize("flags", [["--direct"], ["--fork", "--fork-project"]])
def test_files_of_other_users_become_the_users_own(world, flags):
    inside(world, """mkdir ~/data; docker run --rm -v "$PWD:/a" -v ~/data:/b base sh -ec '
        for top in a b; do mkdir -m 700 /$top/made; touch /$top/made/file; chown -R 999 /$top/made
        done'""", *flags)
    made = [path for path in world.home.rglob("made/file")]
    assert len(made) == 2
    assert not [path for path in foreign_files(world.home) if "containers/images" not in str(path)]


def test_tidying_keeps_the_users_other_groups_and_names_what_it_cannot_take(world):
    own, team = world.write("own", ""), world.write("team/file", "")
    run = world.start("devbox", *WITH, "--direct", *script("echo ready; read line"))
    run.wait_for("ready\n")
    linux.create_files_as(0, 0)
    os.chown(own, world.uid, 4242)
    os.chown(team, 300007, 4242)
    os.chown(team.parent, 4243, 4242)
    linux.create_files_as(machine.UID, machine.GID)
    run.send("\n")
    assert run.wait() == 0 and "1 left, such as file: " in run.stderr
    assert own.stat().st_gid == 4242


def test_files_that_a_live_runs_containers_use_wait_for_the_last_run(world):
    live = world.start("devbox", *WITH, "--direct", *script("""docker run --rm -v "$PWD:/a" base \
        sh -ec 'mkdir /a/live; chown 999 /a/live'; echo ready; read line"""))
    live.wait_for("ready\n")
    inside(world, """docker run --rm -v "$PWD:/a" base sh -ec '
        mkdir /a/ended; chown 999 /a/ended /a/live'""", "--direct")
    world.devbox("run", "true", check=True)
    assert world.project / "live" in foreign_files(world.project)
    live.send("\n")
    assert live.wait() == 0 and not foreign_files(world.project)
    assert not list(world.home.glob(".local/state/devbox/projects/*/containers/runs/*"))


def test_the_next_launch_tidies_up_after_a_killed_run(world):
    run = world.start("devbox", *WITH, "--direct", *script("""docker run -v "$PWD:/a" base sh -ec '
        mkdir -m 700 /a/made; touch /a/made/file; chown -R 999 /a/made; echo ready; sleep 1000'"""))
    run.wait_for("ready\n")
    run.signal(signal.SIGKILL)
    wait_until(lambda: not world.processes())
    assert foreign_files(world.project)
    world.devbox("run", "true", check=True)
    assert not foreign_files(world.project)
    assert not list(world.home.glob(".local/state/devbox/projects/*/containers/runs/*"))


def test_a_registrys_preset_pulls_and_cannot_push(world):
    registry = Registry(world, "registry-1.docker.io")
    registry.push(world.project / "base.tar", "library/served:1")
    denied = world.devbox(*WITH, "--proxy", "docker", "pull", "served:1")
    assert denied.returncode != 0 and "registry-1.docker.io" in denied.stderr

    result = world.devbox(*WITH, "--allow", "@containers", "sh", "-c", """
        docker run --rm served:1 echo pulled; docker tag served:1 acme/out; docker push acme/out""")
    assert result.stdout.startswith("pulled\n") and result.returncode != 0, result.stderr
    assert os.listdir(registry.repositories) == ["library"]
    assert ("deny", "POST") in {(r["decision"], r.get("method")) for r in world.logs()}


def add_redis_image(world):
    write_image(world.project / "redis.tar", "docker.io/library/redis:latest", busybox(),
                Layer().programs("/usr/bin/redis-server", "/usr/bin/redis-cli"), User="app",
                Cmd=["redis-server", "--protected-mode", "no"], ExposedPorts={"6379/tcp": {}})


@pytest.mark.release_only
def test_compose_runs_an_app_with_postgresql_and_redis(world):
    postgres = max(Path("/usr/lib/postgresql").glob("*/bin/postgres"),
                   key=lambda server: float(server.parents[1].name)).parents[1]
    files = Layer().programs(*postgres.glob("bin/*"), *postgres.glob("lib/dict_*.so"),
                             postgres / "lib/plpgsql.so")
    files.copy(Path("/usr/share/postgresql", postgres.name).rglob("*"))
    files.copy(["/usr/share/zoneinfo/UTC"])
    # As in the official image, it starts as root, takes over its directory, and changes user.
    files.file("start", f"""#!/bin/sh -e
        chown -R app /data; chmod 700 /data
        mkdir -p /var/run/postgresql; chown app /var/run/postgresql
        exec su app -c 'PATH={postgres}/bin:$PATH; initdb -NA trust /data >/dev/null
            echo host all all all trust >>/data/pg_hba.conf; exec postgres -D /data -h 0.0.0.0'
        """, 0o755)
    write_image(world.project / "postgres.tar", "docker.io/library/postgres:latest", busybox(),
                files, Cmd=["/start"], Env=[f"PATH={postgres}/bin:/usr/bin:/busybox"])
    add_redis_image(world)
    world.write("app/Dockerfile", "FROM postgres\nCOPY main /\nCMD sh -e /main\n")
    world.write("app/main", """psql -h db -U app -Atc 'select 6 * 7' postgres >/out/sql
        printf 'SET key cached\\r\\nQUIT\\r\\n' | nc cache 6379""")
    check = {"test": "pg_isready -h 127.0.0.1 -U app", "interval": "500ms", "retries": 200}
    world.write("compose.yaml", json.dumps({"services": {
        "db": {"image": "postgres", "volumes": ["./data:/data"], "healthcheck": check},
        "cache": {"image": "redis", "ports": ["80:6379"], "restart": "unless-stopped",
                  "mem_limit": "256m"},
        "app": {"build": "app", "volumes": [".:/out"], "depends_on": {
            "db": {"condition": "service_healthy"}, "cache": {"condition": "service_started"}}},
    }}))
    output = inside(world, """docker load -qi postgres.tar; docker load -qi redis.tar
        docker compose run --build --rm app
        redis-cli -p 80 get key; docker compose exec -T cache redis-cli ping
        docker compose down -t0""")
    assert output.endswith("cached\nPONG\n")
    assert (world.project / "sql").read_text() == "42\n"
    assert (world.project / "data/PG_VERSION").exists() and not foreign_files(world.project)


@pytest.mark.release_only
def test_testcontainers_starts_a_service_and_reaches_its_port(world):
    add_redis_image(world)
    world.write("test.cjs", f"""
        const {{GenericContainer}} = require("{MODULES}/testcontainers");
        new GenericContainer("redis").withExposedPorts(6379).start().then(async redis => {{
          const call = ["-h", redis.getHost(), "-p", redis.getMappedPort(6379), "ping"];
          console.log(require("child_process").execFileSync("redis-cli", call).toString().trim());
          await redis.stop();
        }});""")
    assert inside(world, f"docker load -qi redis.tar >&2; {NODE}/bin/node test.cjs") == "PONG\n"


def test_without_subordinate_ids_root_works_and_the_launch_says_what_does_not(world):
    engines.set_subordinate_ids("")
    result = world.devbox(*WITH, *script("docker run --rm base id -u"), check=True)
    assert result.stdout == "0\n" and "--add-subuids" in result.stderr
    assert "--add-subuids" in world.devbox("doctor", check=True).stdout


def test_doctor_and_the_launch_name_what_is_missing_or_too_old(world):
    def row():
        checks = json.loads(world.devbox("doctor", "--json", check=True).stdout)["checks"]
        return next((c["status"], c["detail"]) for c in checks if c["name"] == "containers")

    assert row() == ("ok", "podman 5.8.2")
    podman = Path("/usr/local/bin/podman")
    podman.unlink()
    world.write(podman, "#!/bin/sh\necho podman version 4.3.1", 0o755)
    assert "netavark" in row()[1]
    world.env["PATH"] += f":{engines.PREFIX}/bin:{engines.PREFIX}/lib/podman"
    world.env["PATH"] += f":{engines.PREFIX}/libexec/podman"
    assert "podman 4.3.1 is too old" in world.devbox(*WITH, "docker", "ps").stderr

    podman.unlink()
    missing = world.devbox(*WITH, "true", env={"PATH": "/usr/local/bin:/usr/bin"})
    assert missing.returncode == 125 and "needs podman" in missing.stderr


def test_without_the_flag_docker_gets_a_hint(world):
    result = world.devbox("run", "docker", "ps")
    assert result.returncode == 1 and "--with containers" in result.stderr
