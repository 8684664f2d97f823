"""Which cells break the promise, and the table for the docs."""

from collections import Counter, defaultdict

from tests.calibration.evidence import ENDS, significant


def by_scenario(measured):
    groups = defaultdict(list)
    for cell, counts in measured:
        groups[cell.scenario].append((cell, counts.events))
    return groups


def complaints(measured, fixed_runs=True):
    """Tests each cell, and each scenario's cells together, which shows a smaller excess."""
    sound = [(cell, counts) for cell, counts in measured if not cell.control]
    tested = [(cell.name, counts.events) for cell, counts in sound]
    for scenario, members in by_scenario(sound).items():
        tested.append((f"{scenario}: all cells", _total(members)))
    comparisons = len(ENDS) * max(1, len(tested))
    for name, events in tested:
        for end in ENDS:
            if significant(events[end], events["runs"], comparisons, fixed_runs):
                yield f"{name}: {end} in {events[end]} of {events['runs']} runs"
    for cell, counts in measured:
        events = counts.events
        if events["clean fail"]:
            yield f"{cell.name}: clean data failed {events['clean fail']} times"
        caught = significant(events["upper wrong"], events["runs"], comparisons, fixed_runs)
        if cell.control and not caught:
            yield f"{cell.name}: the control was not caught"


def markdown(measured):
    lines = [
        "| Method | Cells | Runs | `lower` wrong: worst cell, all | `upper` wrong: worst cell, all "
        "| Clean, inconclusive | Misled, marked `assumes_statistics` |",
        "|---|--:|--:|--:|--:|--:|--:|",
    ]
    for scenario, members in by_scenario(measured).items():
        total = _total(members)
        ends = [
            f"{max(e[end] / e['runs'] for _, e in members):.1%}, {total[end] / total['runs']:.1%}"
            for end in ENDS
        ]
        clean = f"{total['clean inconclusive']:,} of {total['clean runs']:,}"
        row = [scenario, len(members), f"{total['runs']:,}", *ends]
        row += [clean if total["clean runs"] else "", f"{total['assumed statistics']:,}"]
        lines.append(f"| {' | '.join(map(str, row))} |")
    return "\n".join(lines)


def line(cell, counts):
    events = counts.events
    names = (*ENDS, "assumed statistics", "pass", "fail", "inconclusive")
    shares = (f"{name} {events[name] / events['runs']:.1%}" for name in names if events[name])
    effort = f"truth {counts.rate:.4g}, {events['runs']:,} runs, {counts.cpu_seconds:.0f} s"
    return f"{cell.name} ({effort}): {', '.join(shares)}"


def _total(members):
    return sum((events for _, events in members), Counter())
