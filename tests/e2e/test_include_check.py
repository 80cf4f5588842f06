"""scripts/check_includes.py, on small trees."""

import subprocess
import sys
from pathlib import Path

import pytest

SCRIPT = Path(__file__).parents[2] / "scripts/check_includes.py"


def check(root, includes):
    for source, header in includes.items():
        (root / source).parent.mkdir(parents=True, exist_ok=True)
        (root / source).write_text(f'#include "{header}"\n')
    return subprocess.run([sys.executable, SCRIPT], cwd=root, capture_output=True, text=True)


@pytest.mark.parametrize("includes", [
    {"sys/a.cpp": "config/b.hpp"},
    {"audit/a.cpp": "certs/b.hpp"},
    {"sandbox/a.cpp": "proxy/b.hpp"},
    {"proxy/a.cpp": "workspace/b.hpp"},
    {"proxy/a/x.cpp": "../b/x.hpp"},
    {"proxy/a.cpp": "proxy/io/b.hpp", "proxy/io/c.cpp": "proxy/d.hpp"},
    {"proxy/a/x.cpp": "proxy/b/x.hpp", "proxy/b/deep/x.cpp": "proxy/c/x.hpp",
     "proxy/c/x.cpp": "proxy/a/deep/x.hpp"},
    {"proxy/a/p/x.cpp": "proxy/a/q/x.hpp", "proxy/a/q/x.cpp": "proxy/a/p/x.hpp"},
])
def test_a_wrong_direction_is_named(tmp_path, includes):
    result = check(tmp_path, includes)
    assert result.returncode == 1
    for source, header in includes.items():
        assert f"{source} includes {header}" in result.stderr


def test_includes_that_run_one_way_pass(tmp_path):
    result = check(tmp_path, {"cli/a.cpp": "sys/a.hpp", "proxy/a.cpp": "proxy/io/b.hpp",
                              "proxy/io/b.cpp": "proxy/io/b.hpp", "proxy/c/x.cpp": "proxy/a.hpp"})
    assert (result.returncode, result.stderr) == (0, "")
