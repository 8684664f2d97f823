"""Violations counted in plain Python, sharing no code with dataspot. Rows are in scope."""

from bisect import bisect_left, bisect_right, insort
from collections import defaultdict


def surplus(keys):
    return len(keys) - len(set(keys))


def unmatched(keys, others):
    others = set(others)
    return sum(key not in others for key in keys)


def not_everywhere(keys, partitions):
    homes = defaultdict(set)
    for key, partition in zip(keys, partitions, strict=True):
        homes[key].add(partition)
    count = len(set(partitions))
    return sum(len(homes[key]) < count for key in keys)


def unreconciled(keys, totals, other_keys, amounts):
    sums = defaultdict(int)
    for key, amount in zip(other_keys, amounts, strict=True):
        sums[key] += amount
    return sum(sums.get(key) != total for key, total in zip(keys, totals, strict=True))


def misplaced(keys, strict=False):
    tails = []
    for key in keys:
        level = (bisect_left if strict else bisect_right)(tails, key)
        tails[level : level + 1] = [key]
    return len(keys) - len(tails)


def discordant(xs, ys):
    count, earlier = 0, []
    for _, y in sorted(zip(xs, ys, strict=True)):
        count += len(earlier) - bisect_right(earlier, y)
        insort(earlier, y)
    return count
