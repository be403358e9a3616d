"""Every rule of the compiler against NumPy, SciPy, pandas or Python, on random operands. Exits with 1 if any is wrong.

The tests run one short round of this. A round here takes under a minute.
"""

import argparse
import collections
import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests"))

from compile.properties import trial  # noqa: E402
from compile.templates import TEMPLATES  # noqa: E402


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=50, help="how many trials of each template")
    parser.add_argument("--seed", type=int, default=0, help="that of the first round")
    parser.add_argument("--only", default="", help="only the templates that hold this text")
    parser.add_argument("--show", nargs="*", default=[], help="also print these verdicts, such as 'refused'")
    options = parser.parse_args()
    counts = collections.Counter()
    for seed in range(options.seed, options.seed + options.rounds):
        for template in (each for each in TEMPLATES if options.only in each):
            outcome = trial(template, seed)
            counts[outcome.verdict] += 1
            if outcome.verdict in ("WRONG", *options.show):
                print(f"{outcome.verdict}, seed {seed}:\n{outcome.source}{outcome.detail}\n", flush=True)
    print(", ".join(f"{count:,} {verdict}" for verdict, count in counts.most_common()))
    return int(counts["WRONG"] > 0)


if __name__ == "__main__":
    sys.exit(main())
