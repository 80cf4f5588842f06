"""Servers that a project's tests start work inside as the distribution ships them."""

from pathlib import Path


def test_postgresql_starts_and_is_found_at_its_usual_socket(world):
    programs = max(Path("/usr/lib/postgresql").glob("*/bin/initdb")).parent
    script = (f"PATH={programs}:$PATH; initdb --no-sync /tmp/data >&2;"
              "pg_ctl -D /tmp/data --wait start >&2; psql -At postgres -c 'select 6 * 7'")
    assert world.devbox("run", "sh", "-ec", script, check=True).stdout == "42\n"
