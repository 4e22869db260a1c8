"""Times the commands as a user runs them: `python -m tests.benchmarks.commands`."""

import os
import subprocess
import sys
import tempfile
import time
from itertools import product
from pathlib import Path

from tests.benchmarks.tables import print_header, print_row
from tests.made_up_runs import made_up_run

SWEEP = "env: EconomicDispatch\nsteps: 500_000\ngrid: {seed: [0, 1, 2], learning_rate: [3e-4, 1e-3, 2e-3, 3e-3]}"


def timed(label, *arguments):
    start = time.perf_counter()
    process = subprocess.Popen(
        [sys.executable, "-m", "gridzoo", *map(str, arguments)], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    )
    _, status, usage = os.wait4(process.pid, 0)
    assert status == 0, arguments
    print_row(label, f"{time.perf_counter() - start:.1f}", f"{usage.ru_maxrss / 1e3:.0f}")


if __name__ == "__main__":
    print_header("Command", "Seconds", "Peak MB")
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        timed("`solve case118_ieee`", "solve", "case118_ieee")
        timed("`eval DCOPF`", "eval", "DCOPF")
        timed("`eval UnitCommitment`", "eval", "UnitCommitment")
        timed("`render DCOPF` on 118 buses", "render", "DCOPF", "--set=case=case118_ieee", "--out", folder / "a.png")
        timed(
            "`export` of a million DC-OPF examples", "export", "DCOPF", "--episodes", 10**6, "--out", folder / "a.npz"
        )
        grid = product(("DCOPF", "N1Security"), ("easy", "hard"), range(1, 26), range(5))
        for number, (env, level, rate, seed) in enumerate(grid):
            made_up_run(
                folder / "runs" / str(number),
                number % 7 / 7,
                env,
                20,
                difficulty=level,
                learning_rate=rate / 1e4,
                seed=seed,
            )
        timed("`report` over 500 runs", "report", folder / "runs")
        (folder / "sweep.yaml").write_text(SWEEP)
        for jobs in (1, 2):
            timed(
                f"`sweep --jobs {jobs}` of 12 runs",
                "sweep",
                folder / "sweep.yaml",
                "--out",
                folder / str(jobs),
                "--jobs",
                jobs,
            )
