"""The row that weighs the leak guard."""

import functools
import json
import secrets

from harness.process import proxy_pid

from .peers import FILES, ORIGIN, Bench
from .proxying import mebibytes, request_rate
from .route import Route
from .table import Sample, interleave, show


def guard(bench: Bench) -> None:
    def measure(route: Route) -> Sample:
        figures = route.load("upload", bench.large)
        _, gzip_cpu = route.measure("curl -fsS --http1.1 -H 'Content-Encoding: gzip' -T text.gz "
                                    f"https://{ORIGIN}/upload")
        (FILES / "upload").unlink()
        return {"upload, MB/s": bench.large / 1e6 / figures["seconds"],
                "CPU s per GiB": figures["cpu"] / bench.large * 2**30,
                "gzip, CPU s per GiB of text": gzip_cpu / text_bytes * 2**30,
                "requests/s": request_rate(bench, route)["requests/s"],
                "peak MiB": mebibytes(proxy_pid(route.pid), "status", "VmHWM")}

    values = {f"SECRET_{number}": secrets.token_urlsafe(30) for number in range(100)}
    policy = {"secrets": {name: {"hosts": ["elsewhere.test"]} for name in values}}
    project = bench.world.write(bench.world.home / "armed/.devbox.json", json.dumps(policy)).parent
    bench.world.devbox("trust", "--yes", cwd=project, check=True)
    text_bytes = bench.large // 8
    bench.world.sh(f"seq 1 999999999 | head -c {text_bytes} | gzip -1 | tee text.gz "
                   f">{project}/text.gz")
    command = ["devbox", "run", "--quiet", "--allow", ORIGIN]
    routes = {"100 secrets": Route(bench.world, command, env=values, cwd=project),
              "none": Route(bench.world, command)}
    show("Uploads and small requests with the leak guard armed",
         "80% of the upload rate, and flat memory",
         interleave({name: functools.partial(measure, route) for name, route in routes.items()},
                    bench.options.rounds))
    for route in routes.values():
        route.close()
