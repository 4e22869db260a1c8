"""Random networks against the tools that built them: `python -m tests.benchmarks.readers --help`."""

import re
import sys
from argparse import ArgumentParser
from collections import Counter
from pathlib import Path
from tempfile import TemporaryDirectory

from tests.benchmarks.tables import print_header, print_row
from tests.random_networks import in_pandapower, in_pypsa

TOOLS = {"pandapower": (in_pandapower, 200), "pypsa": (in_pypsa, 2 * in_pypsa.ROUND)}


def check(tool, first, count):
    builder, usual_count = TOOLS[tool]
    seeds = range(first, first + (count or usual_count))
    with TemporaryDirectory() as folder:
        verdicts = [builder.verdict(seed, Path(folder)) for seed in seeds]
    print_header(tool, "Cause", "Networks")
    for outcome, total in Counter(each.outcome for each in verdicts).items():
        print_row(outcome, "any", total)
    causes = Counter((outcome, re.sub(r" '?\d+'?", "", detail)[:90]) for outcome, detail in verdicts if detail)
    for (outcome, cause), total in sorted(causes.items()):
        print_row(outcome, cause, total)
    wrong = [seed for seed, each in zip(seeds, verdicts, strict=True) if each.outcome == "wrong"]
    print(f"\nSeeds that differ: {wrong or 'none'}")
    return not wrong


if __name__ == "__main__":
    parser = ArgumentParser()
    parser.add_argument("tools", nargs="*", default=list(TOOLS), help=f"any of {', '.join(TOOLS)}")
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    parser.add_argument("--count", type=int, help="how many networks for each tool")
    options = parser.parse_args()
    passed = [check(tool, options.first, options.count) for tool in options.tools]
    sys.exit(not all(passed))
