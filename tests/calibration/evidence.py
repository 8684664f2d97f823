"""When a cell has run often enough, and when an end of its interval is wrong too often.

A likelihood ratio against the promised rate is a supermartingale while the promise holds. So it
ever reaches r with probability at most 1 / r (Ville's inequality), whenever the runs stop.
"""

import math

from scipy.special import bdtrc

PROMISE = 0.025
FALSE_ALARMS = 0.01
"""The chance of any complaint about sound methods, over all comparisons together."""
ENDS = ("lower wrong", "upper wrong")
BATCH, MAX_RUNS = 50, 3000

_BROKEN, _MISSED = 2 * PROMISE, 0.05
"""An end that is wrong this often is taken for sound with at most this probability."""
_ALTERNATIVES = (0.035, _BROKEN, 0.2)
_OVERWHELMING = 1e6
"""A likelihood ratio that is significant among as many as 10,000 comparisons."""


def is_clear(events):
    """Whether both ends are shown to be sound, or one to be broken."""
    counts = [(events[end], events["runs"]) for end in ENDS]
    if any(_log_mean_ratio(*count) >= math.log(_OVERWHELMING) for count in counts):
        return True
    return all(_log_ratio(*count, _BROKEN) <= math.log(_MISSED) for count in counts)


def significant(wrong, runs, comparisons, fixed_runs):
    """The binomial test is the stronger one, but holds only if the number of runs was fixed."""
    level = FALSE_ALARMS / comparisons
    if fixed_runs:
        return wrong > 0 and bdtrc(wrong - 1, runs, PROMISE) < level
    return _log_mean_ratio(wrong, runs) >= -math.log(level)


def _log_ratio(wrong, runs, rate):
    return wrong * math.log(rate / PROMISE) + (runs - wrong) * math.log((1 - rate) / (1 - PROMISE))


def _log_mean_ratio(wrong, runs):
    logs = [_log_ratio(wrong, runs, rate) for rate in _ALTERNATIVES]
    largest = max(logs)
    return largest + math.log(sum(math.exp(log - largest) for log in logs) / len(logs))
