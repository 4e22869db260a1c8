"""Random networks against the tools that built them: `python -m tests.benchmarks.readers [pandapower] [pypsa]`."""

import re
import sys
from collections import Counter
from pathlib import Path
from tempfile import TemporaryDirectory

from tests.benchmarks.tables import print_header, print_row
from tests.random_networks import in_pandapower, in_pypsa

TOOLS = {"pandapower": (in_pandapower, 200), "pypsa": (in_pypsa, 2 * in_pypsa.ROUND)}


def check(tool):
    builder, count = TOOLS[tool]
    with TemporaryDirectory() as folder:
        verdicts = [builder.verdict(seed, Path(folder)) for seed in range(count)]
    print_header(tool, "Cause", "Networks")
    for outcome, total in Counter(each.outcome for each in verdicts).items():
        print_row(outcome, "any", total)
    causes = Counter((outcome, re.sub(r" '?\d+'?", "", detail)[:90]) for outcome, detail in verdicts if detail)
    for (outcome, cause), total in sorted(causes.items()):
        print_row(outcome, cause, total)
    wrong = [seed for seed, each in enumerate(verdicts) if each.outcome == "wrong"]
    print(f"\nSeeds that differ: {wrong or 'none'}")
    return not wrong


if __name__ == "__main__":
    passed = [check(tool) for tool in sys.argv[1:] or TOOLS]
    sys.exit(not all(passed))
