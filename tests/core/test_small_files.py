"""Small files that stand for huge ones are refused with their cause, in little memory."""

import gzip
import os
import subprocess
import sys
import tracemalloc

import numpy as np
import pandas as pd
import pytest

from gridzoo.core.errors import DataWarning
from gridzoo.core.yaml_files import parse_yaml
from gridzoo.data.profiles.loading import load_profile
from gridzoo.tasks.unit_commitment.rows import read_rows
from tests.helpers import ROOT, assert_close, refused


def multiplied(first, template):
    """Ten anchors, each of which holds the one before it nine times."""
    later = (f"&a{level + 1} " + template.format(", ".join([f"*a{level}"] * 9)) for level in range(9))
    return f"[&a0 {first}, {', '.join(later)}]"


ALIASES = multiplied("[1, 1]", "[{}]")
WIDE = "time,demand_mw" + ",x" * 16_000 + "\n2024-01-01 00:00,1" * 50_000
FAR = "time,demand_mw\n1925-01-01 00:00,1\n1925-01-01 00:01,2\n1925-01-01 00:02,2\n2024-01-01 00:00,1\n"
PROFILE = "eval GenCoMarket --set profile={}"
FILES = {
    "aliases.yaml": (f"env: DCOPF\ngrid: {{net_arch: [{ALIASES}]}}", "sweep {}", "aliases written out"),
    "wide.csv.gz": (WIDE, PROFILE, "16,002 columns"),
    "far.csv": (FAR, PROFILE, "from 1925-01-01 to 2024-01-01"),
}


def written(path, text):
    path.write_bytes(gzip.compress(text.encode()) if path.suffix == ".gz" else text.encode())
    return path


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces the cap")
@pytest.mark.parametrize("name", FILES)
def test_the_command_line_names_the_cause_within_2_gb(name, tmp_path):
    text, command, cause = FILES[name]
    written(tmp_path / name, text)
    capped = "import resource as r; r.setrlimit(r.RLIMIT_AS, (2**31, 2**31)); from gridzoo.cli import main; main()"
    variables = os.environ | {"PYTHONPATH": str(ROOT), "OMP_NUM_THREADS": "1"}
    arguments = [sys.executable, "-c", capped, *command.format(name).split()]
    ended = subprocess.run(arguments, cwd=tmp_path, env=variables, capture_output=True, text=True, timeout=60)
    assert ended.returncode and cause in ended.stderr and ended.stderr.count("\n") == 1


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (ALIASES, "aliases written out"),
        (multiplied("{k: 1}", "{{<<: [{}]}}"), "aliases written out"),
        (f"[&long {'x' * 2000}{', *long' * 600}]", "aliases written out"),
        ("&loop [1, *loop]", "alias of itself"),
        ("&loop {<<: *loop}", "alias of itself"),
        ("[&a0 [], " + ", ".join(f"&a{level + 1} [*a{level}]" for level in range(60)) + "]", "limit of 50 levels"),
        ("[" * 600, "limit of 50 levels"),
    ],
    ids=["lists", "merges", "long text", "loop", "merged loop", "chain", "brackets"],
)
def test_yaml_that_multiplies_is_refused(text, cause):
    with refused(cause):
        parse_yaml(text, "--set x")


def test_ordinary_anchors_and_merges_work():
    text = "base: &base {a: 1, b: [2]}\ndeep: {inner: &own {<<: *base, a: 3}}\ncopy: {<<: *own, c: *base}"
    own = {"a": 3, "b": [2]}
    base = {"a": 1, "b": [2]}
    assert parse_yaml(text, "file") == {"base": base, "deep": {"inner": own}, "copy": own | {"c": base}}


@pytest.mark.parametrize("read", [load_profile, read_rows])
def test_a_file_that_unpacks_to_far_more_than_real_data_is_refused(read, tmp_path):
    with refused("limit of 100 times its size"):
        read(written(tmp_path / "blank.gz", "\n" * 5_000_000))


def test_a_row_of_commitment_has_a_limit(tmp_path):
    with refused("line 1: .* up to 1 MB"):
        read_rows(written(tmp_path / "rows.jsonl.gz", "[" + "[]," * 500_000 + "[]]"))


@pytest.mark.parametrize(
    ("header_end", "stray"), [("," * 16_000, ""), ("", "\n2014-01-01 00:00,1000")], ids=["empty columns", "stray date"]
)
def test_what_a_profile_does_not_hold_takes_little_memory(header_end, stray, tmp_path):
    times = pd.date_range("2024-03-01", periods=1440, freq="min")
    demand_mw = 1000 + np.arange(1440) / 4
    rows = "".join(f"\n{time},{mw}" for time, mw in zip(times, demand_mw, strict=True))
    path = written(tmp_path / "load.csv.gz", f"time,demand_mw{header_end}{stray}{rows}\n2024-03-02 00:00,1360")
    tracemalloc.start()
    with pytest.warns(DataWarning, match="with gaps"):
        profile = load_profile(path)
    peak_mb = tracemalloc.get_traced_memory()[1] / 1e6
    tracemalloc.stop()
    halves_mw = demand_mw.reshape(48, 30).mean(axis=1)
    assert_close(profile.demand, halves_mw / halves_mw.max())
    assert peak_mb < 80
