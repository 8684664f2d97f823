"""Measures how often each sampled method's interval is wrong. See docs/calibration.md."""

import argparse
import os
import re
import sys
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context

from tests.calibration import summary
from tests.calibration.cells import all_cells, measure_named


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.calibration", description=__doc__)
    parser.add_argument("--runs", type=int, help="runs of each cell (until the result is clear)")
    parser.add_argument("--processes", type=int, default=os.cpu_count(), help="(one a core)")
    parser.add_argument("--filter", type=re.compile, default="", help="a regex for cell names")
    parser.add_argument("--seed", default="0")
    parser.add_argument("--list", action="store_true", help="print the cells' names, and stop")
    options = parser.parse_args()
    cells = [cell for cell in all_cells() if options.filter.search(cell.name)]
    if not cells or (options.runs is not None and options.runs < 1) or options.processes < 1:
        parser.error("it takes at least one cell, one run and one process")
    if options.list:
        print(*(cell.name for cell in cells), sep="\n")
        return
    measured = []
    with ProcessPoolExecutor(options.processes, get_context("spawn")) as pool:
        work = partial(measure_named, runs=options.runs, seed=options.seed)
        for cell, counts in zip(cells, pool.map(work, [c.name for c in cells]), strict=True):
            measured.append((cell, counts))
            print(f"{len(measured)}/{len(cells)}", summary.line(cell, counts), file=sys.stderr)
    print(summary.markdown(measured))
    runs = sum(counts.events["runs"] for _, counts in measured)
    minutes = sum(counts.cpu_seconds for _, counts in measured) / 60
    print(f"\n{len(cells)} cells, {runs:,} runs, {minutes:.1f} CPU minutes")
    complaints = list(summary.complaints(measured, fixed_runs=options.runs is not None))
    sys.exit("\n".join(complaints) or None)


if __name__ == "__main__":
    main()
