"""Real servers as origins: git over HTTP, OpenSSH, nginx and Squid. And the user's ssh-agent."""

import base64
import subprocess
from collections.abc import Sequence
from pathlib import Path

from .origins import Handler, Request, Response
from .pki import Authority
from .world import Argument, World, as_user

GIT = "git -c user.name=Tester -c user.email=tester@example.com"


def bare_repository(world: World, path: Path) -> None:
    """Makes a repository whose one commit holds a README."""
    world.sh(f"""cd "$(mktemp -d)"; git init -qb main; echo hello >README; git add README
                 {GIT} commit -qm First; git clone -q --bare . {path}""")


def git_http(root: Path) -> Handler:
    """Serves the repositories below `root` for fetching and pushing."""
    def handle(request: Request) -> Response:
        environment = {
            "GIT_PROJECT_ROOT": str(root), "GIT_HTTP_EXPORT_ALL": "1", "REMOTE_USER": "tester",
            "REQUEST_METHOD": request.method, "PATH_INFO": request.path,
            "QUERY_STRING": request.target.partition("?")[2],
            "CONTENT_TYPE": request.headers.get("content-type", ""),
            "HTTP_CONTENT_ENCODING": request.headers.get("content-encoding", ""),
            "GIT_PROTOCOL": request.headers.get("git-protocol", "")}
        output = subprocess.check_output(as_user("/usr/bin/git", "http-backend"), cwd=root,
                                         input=request.body, env=environment)
        head, _, body = output.partition(b"\r\n\r\n")
        headers = dict(line.split(": ", 1) for line in head.decode().splitlines())
        return Response([body], int(headers.pop("Status", "200")[:3]), headers)
    return handle


def sshd(world: World, name: str, authorized_key: Path) -> None:
    """Lets the world's user log in to `name`, and adds it to that user's known hosts."""
    address, directory = world.address_of(name), Path("/tmp/sshd")
    world.sh(f"""mkdir -p {directory} ~/.ssh; cd {directory}; cp {authorized_key} authorized
                 ssh-keygen -qt ed25519 -N '' -f key
                 echo "{name} $(cat key.pub)" >>~/.ssh/known_hosts""")
    config = world.write(directory / "config", f"""
        ListenAddress {address}
        HostKey {directory}/key
        AuthorizedKeysFile {directory}/authorized
        PidFile none
        StrictModes no
    """)
    world.serve(address, 22, "/usr/sbin/sshd", "-De", "-f", config)


def ssh_agent(world: World) -> None:
    """Starts the user's agent. Its socket exists before it listens, and its greeting after."""
    world.env["SSH_AUTH_SOCK"] = socket = f"{world.env['XDG_RUNTIME_DIR']}/agent"
    world.start("ssh-agent", "-D", "-a", socket).wait_for("Agent pid")


def nginx(world: World, directory: Path, address: str, port: int, http: str,
          wrapper: Sequence[Argument] = ()) -> int:
    """Starts nginx as one process, with `http` as its block of that name. Returns its id."""
    temporary = "".join(f"{kind}_temp_path {directory}/{kind};"
                        for kind in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi"))
    config = world.write(directory / "nginx.conf", f"""
        daemon off; master_process off; pid {directory}/pid; error_log stderr;
        events {{ worker_connections 8192; }}
        http {{ {temporary} client_max_body_size 0; keepalive_requests 1000000000; {http} }}""")
    return world.serve(address, port, *wrapper, "/usr/sbin/nginx", "-e", "stderr", "-c", config).pid


def squid(world: World, directory: Path, address: str, port: int, settings: str,
          intercept: bool = False, wrapper: Sequence[Argument] = ()) -> int:
    """Starts Squid without a cache, logging to `directory`/access.log. Returns its process id.

    With `intercept` it decrypts TLS, and signs with the authority in `directory`/ca.pem.
    """
    options = ""
    if intercept:
        authority = Authority("Squid")
        world.write(directory / "ca.pem", authority.certificate)
        signer = world.write(directory / "signer.pem", authority.certificate + authority.key)
        options = f"ssl-bump tls-cert={signer} generate-host-certificates=on"
        settings += "\nssl_bump bump all\nsslcrtd_program /usr/lib/squid/security_file_certgen"
    config = world.write(directory / "squid.conf", f"""
        http_port {address}:{port} {options}
        visible_hostname squid
        pid_filename none
        cache deny all
        pinger_enable off
        access_log stdio:{directory}/access.log
        cache_log /dev/null
        {settings}
    """)
    return world.serve(address, port, *wrapper, "/usr/sbin/squid", "-N", "-d1", "-f", config).pid


def private_github_repository(world: World, token: str) -> Path:
    """Serves github.com/owner/repo.git to those with the token, and returns its directory."""
    basic = "Basic " + base64.b64encode(f"x-access-token:{token}".encode()).decode()
    remote = Path("/tmp/git/owner/repo.git")
    bare_repository(world, remote)
    serve = git_http(Path("/tmp/git"))
    challenge = Response("", 401, {"WWW-Authenticate": 'Basic realm="GitHub"'})
    world.https("github.com", lambda seen: (
        serve(seen) if seen.headers.get("authorization") == basic else challenge))
    return remote
