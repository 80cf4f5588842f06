"""The origin and the contenders. Each proxy decrypts, checks the host, verifies and logs."""

import json
import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from harness import World, servers
from harness.machine import BUNDLE
from harness.world import Argument

from .route import ORIGIN_CORE, PROXY_CORE, Route

HOSTS = "*.bench.example"
ORIGIN = "origin.bench.example"
PLAIN_PORT = 8080
FILES = Path("/tmp/origin")
SRT_MODULES = Path("/usr/local/lib/bench/node_modules")
DEVBOX = ("devbox", "run", "--quiet", "--proxy", "--allow", HOSTS)


@dataclass
class Options:
    rounds: int
    seconds: float
    scale: float
    mitmdump: str
    without: list[str]

    def scaled(self, size: int) -> int:
        return max(1, round(size * self.scale))

    def chosen(self, names: Sequence[str]) -> list[str]:
        return [name for name in names if name.split()[0] not in self.without]


class Bench:
    """Starts each contender when a row first asks for it."""

    def __init__(self, world: World, options: Options) -> None:
        self.world = world
        self.options = options
        self.large = options.scaled(1 << 30)
        self._routes: dict[str, Route] = {}
        self._ports = iter(range(9000, 10000))
        # Every party takes OpenSSL's own defaults, whatever this machine prefers.
        world.env["OPENSSL_CONF"] = "/dev/null"
        self.address = world.address_of(HOSTS)
        self.pem = world.write("/tmp/origin.pem", world.authority.issue(HOSTS))
        self.origin_authority = world.write("/tmp/origin-ca.pem", world.authority.certificate)
        self._start_origin()

    def route(self, name: str) -> Route:
        if name not in self._routes:
            self._routes[name] = self.new_route(name)
        return self._routes[name]

    def new_route(self, name: str) -> Route:
        port = next(self._ports)
        directory = self.world.home / f"{name.split()[0]}-{port}"
        directory.mkdir()
        servers_by_name = {"Squid": self._squid, "mitmproxy": self._mitmproxy, "nginx": self._nginx,
                           "HAProxy": self._haproxy, "mitmproxy (h2)": self._mitmproxy_http2,
                           "HAProxy as a bare TCP relay": self._tcp_relay,
                           "nginx, answering by itself": self._tls_server}
        if name in servers_by_name:
            return servers_by_name[name](directory, port)
        sandboxes = {"devbox": DEVBOX, "sandbox-runtime": self.sandbox_runtime(True), "direct": ()}
        return Route(self.world, sandboxes[name])

    def sandbox_runtime(self, intercepting: bool) -> tuple[Argument, ...]:
        tls = {"tlsTerminate": {"maxTunnels": 4096}} if intercepting else {}
        settings = self.world.write(f"/tmp/srt-{intercepting}.json", json.dumps({
            "network": {"allowedDomains": [HOSTS], "deniedDomains": [], **tls},
            "filesystem": {"denyRead": [], "allowWrite": ["."], "denyWrite": []}}))
        return ("env", f"NODE_EXTRA_CA_CERTS={self.origin_authority}", SRT_MODULES / ".bin/srt",
                "--settings", settings, "--")

    def start_nginx(self, directory: Path, address: str, port: int, core: int, http: str) -> int:
        return servers.nginx(self.world, directory, address, port, f"""
            ssl_protocols TLSv1.3; ssl_certificate {self.pem}; ssl_certificate_key {self.pem};
            {http}""", wrapper=("taskset", "-c", core))

    def _start_origin(self) -> None:
        os.truncate(self.world.write(FILES / "large", ""), self.large)
        self.start_nginx(FILES, self.address, 443, ORIGIN_CORE, f"""
            access_log off; sendfile on;
            server {{
                listen {self.address}:443 ssl http2; listen {self.address}:{PLAIN_PORT};
                root {FILES}; dav_methods PUT;
                location = /small {{ return 200 {"x" * 1024}; }}
                location = /mcp {{ return 200 {"x" * 1024}; }}
            }}""")

    def _forward(self, server: int, port: int, authority: Path) -> Route:
        return Route(self.world, server=server, env={"HTTPS_PROXY": f"http://127.0.0.1:{port}",
                                                     "SSL_CERT_FILE": str(authority)})

    def _reverse(self, server: int, port: int) -> Route:
        return Route(self.world, server=server, env={"REVERSE_PROXY": f"127.0.0.1:{port}"})

    def _serve(self, port: int, *command: Argument) -> int:
        return self.world.serve("127.0.0.1", port, "taskset", "-c", PROXY_CORE, *command).pid

    def _squid(self, directory: Path, port: int) -> Route:
        # Squid 5.7 breaks off an upload whenever its buffer fills.
        rules = (f"acl allowed dstdomain {HOSTS[1:]}\nhttp_access allow allowed\n"
                 "client_request_buffer_max_size 200 MB")
        server = servers.squid(self.world, directory, "127.0.0.1", port, rules, intercept=True,
                               wrapper=("taskset", "-c", PROXY_CORE))
        return self._forward(server, port, directory / "ca.pem")

    def _mitmproxy(self, directory: Path, port: int) -> Route:
        server = self._serve(
            port, self.options.mitmdump, "--quiet", "--listen-host", "127.0.0.1",
            "--listen-port", port, "--set", f"confdir={directory}",
            "--set", f"ssl_verify_upstream_trusted_ca={BUNDLE}",
            "--scripts", self.world.write(directory / "addon.py", _MITMPROXY_ADDON))
        return self._forward(server, port, directory / "mitmproxy-ca-cert.pem")

    def _mitmproxy_http2(self, directory: Path, port: int) -> Route:
        """h2load cannot send CONNECT, so socat does, and its CPU time is not counted."""
        server, front = self._mitmproxy(directory, port).pid, next(self._ports)
        self.world.serve("127.0.0.1", front, "socat", f"TCP-LISTEN:{front},fork,nodelay",
                         f"PROXY:127.0.0.1:{ORIGIN}:443,proxyport={port},nodelay")
        return self._reverse(server, front)

    def _nginx(self, directory: Path, port: int) -> Route:
        server = self.start_nginx(directory, "127.0.0.1", port, PROXY_CORE, f"""
            access_log {directory}/access.log;
            upstream origin {{
                server {self.address}:443; keepalive 512; keepalive_requests 1000000000;
            }}
            server {{
                listen 127.0.0.1:{port} ssl; server_name {HOSTS};
                location / {{
                    proxy_pass https://origin; proxy_http_version 1.1;
                    proxy_set_header Connection ""; proxy_set_header Host $host;
                    proxy_buffering off; proxy_request_buffering off; proxy_buffer_size 64k;
                    proxy_buffers 8 64k; client_body_buffer_size 64k;
                    proxy_ssl_protocols TLSv1.3; proxy_ssl_name {ORIGIN}; proxy_ssl_verify on;
                    proxy_ssl_trusted_certificate {BUNDLE};
                }}
            }}""")
        return self._reverse(server, port)

    def _tls_server(self, directory: Path, port: int) -> Route:
        """No peer, but what a handshake and one reply cost, with no origin and no log."""
        server = self.start_nginx(directory, "127.0.0.1", port, PROXY_CORE, f"""
            access_log off; ssl_session_tickets off;
            server {{ listen 127.0.0.1:{port} ssl; return 200 {"x" * 1024}; }}""")
        return self._reverse(server, port)

    def _haproxy(self, directory: Path, port: int) -> Route:
        return self._start_haproxy(directory, port, f"""
            mode http
            log global
            option httplog
            bind 127.0.0.1:{port} ssl crt {self.pem} alpn h2,http/1.1
            http-request deny unless {{ hdr(host) -m end {HOSTS[1:]} }}
            server origin {self.address}:443 ssl alpn h2 ca-file {BUNDLE} verifyhost {ORIGIN}""")

    def _tcp_relay(self, directory: Path, port: int) -> Route:
        """No peer, but what any process between client and origin costs."""
        return self._start_haproxy(directory, port, f"""
            bind 127.0.0.1:{port}
            server origin {self.address}:443""")

    def _start_haproxy(self, directory: Path, port: int, relay: str) -> Route:
        config = self.world.write(directory / "haproxy.cfg", f"""
            global
            nbthread 1
            maxconn 2000
            log stdout format raw local0
            listen relay
            timeout connect 10s
            timeout client 1m
            timeout server 1m{relay}\n""")
        command = f"exec /usr/sbin/haproxy -f {config} >{directory}/access.log"
        return self._reverse(self._serve(port, "sh", "-c", command), port)


_MITMPROXY_ADDON = f"""
import os
log = open(os.path.dirname(__file__) + "/access.log", "a", buffering=1)

def requestheaders(flow):
    flow.request.stream = True
    if not flow.request.pretty_host.endswith("{HOSTS[1:]}"):
        flow.kill()

def responseheaders(flow):
    flow.response.stream = True
    print(flow.request.method, flow.request.url, flow.response.status_code, file=log)
"""
