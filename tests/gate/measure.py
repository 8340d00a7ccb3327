"""usage: measure.py FIRST_SEED COUNT [capped]. `make measure-gate` runs it; docs/analysis.md gives the method."""

import sys
import tempfile
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from histories import CAPPED, FILLER, errors_in, history

first, count, capped = int(sys.argv[1]), int(sys.argv[2]), "capped" in sys.argv


def outcome(seed):
    story = history(seed, FILLER * capped)
    with tempfile.TemporaryDirectory() as folder:
        errors = errors_in(story, Path(folder), **CAPPED if capped else {})
    wrong = [f"false {rule}" for rule in errors - {story.fault}] + [f"missed {story.fault}"] * (
        story.fault not in {None, *errors}
    )
    if wrong:
        print(f"seed {seed}: {', '.join(wrong)}; {story.habits}", flush=True)
    return [story.fault or "healthy", *{verdict.split()[0] for verdict in wrong}]


if __name__ == "__main__":
    with ProcessPoolExecutor() as pool:
        totals = Counter(word for words in pool.map(outcome, range(first, first + count)) for word in words)
    faults = count - totals["healthy"]
    print(f"{count} histories, {faults} faulty: {totals['false']} with a false error, {totals['missed']} faults missed")
    sys.exit(bool(totals["false"]) or 50 * totals["missed"] >= max(faults, 1))
