"""Fits a `RepoProfile` to changes: most settings by counting, and the last two by simulating."""

from collections import Counter
from collections.abc import Callable, Sequence
from statistics import fmean, median_high, pvariance
from typing import Any

import numpy as np

from coordsim.workloads.footprints import HotFile, RepoProfile
from coordsim.workloads.history.changes import NEARBY, WHOLE_FILE, Change, Nearby
from coordsim.workloads.placement import Integers, draw_files, draw_hunks, spread
from coordsim.workloads.tasks import Task

MOST_HOT = 10
HOT_SHARE = 0.03
"""Of changes, the least that a hot file is touched by."""
MOST_HUNKS, MOST_HUNK_LINES = 20, 100
"""Larger counts are read as these, so that one generated file does not set the means."""
SIMULATED_TOUCHES = 20_000


def fit(changes: Sequence[Change], nearby: Nearby) -> RepoProfile:
    """A profile whose tasks are like these ordinary changes, and collide as often as `nearby` found."""
    profile = RepoProfile(**_sizes(changes), **_popularity(changes), **_hunks(changes))
    tasks = [Task("")] * round(SIMULATED_TOUCHES / profile.files_per_change)

    def share_rate(locality: float) -> float:
        owner, file, _ = draw_files(profile.but(locality=locality), tasks, seed=0)
        earlier, later = _nearby_touches(owner, file)
        return _rate(owner[earlier], owner[later], len(tasks))

    profile = profile.but(locality=_solve(share_rate, nearby.share_rate, highest=1))
    return _fit_positions(profile, tasks, nearby)


def _sizes(changes: Sequence[Change]) -> dict[str, Any]:
    extra = [len(change) - 1 for change in changes]
    mean = fmean(extra)
    sigma = np.sqrt(np.log1p(pvariance(extra) / mean**2)) if mean else 0
    return {"files_per_change": round(1 + mean, 2), "files_sigma": round(min(float(sigma), 3), 2)}


def _popularity(changes: Sequence[Change]) -> dict[str, Any]:
    ranked = Counter(path for change in changes for path in change).most_common()
    hot = [
        HotFile(path=path, share=round(count / len(changes), 3))
        for path, count in ranked[: min(MOST_HOT, len(ranked) - 1)]
        if count >= max(HOT_SHARE * len(changes), 3)
    ]
    counts = [count for _, count in ranked[len(hot) :]]
    log_rank = np.log(np.arange(len(hot), len(ranked)) + 1)

    def head_weight(zipf: float) -> float:
        return -float(np.average(log_rank, weights=np.exp(-zipf * log_rank)))

    # The likeliest exponent is the one that gives the observed mean log rank.
    zipf = _solve(head_weight, -float(np.average(log_rank, weights=counts)), highest=4)
    return {"hot_files": tuple(hot), "files": len(counts), "zipf": zipf}


def _hunks(changes: Sequence[Change]) -> dict[str, Any]:
    edited = [item for change in changes for item in change.items() if item[1] and item[1][0] != WHOLE_FILE]
    if not edited:
        return {}
    furthest: Counter[str] = Counter()
    for path, hunks in edited:
        furthest[path] = max(furthest[path], hunks[-1].new_end)
    sizes = [min(hunk.end - hunk.start, MOST_HUNK_LINES) for _, hunks in edited for hunk in hunks]
    return {
        "lines": min(max(median_high(furthest[path] for path, _ in edited), 10), 10**5),
        "hunks_per_file": round(fmean(min(len(hunks), MOST_HUNKS) for _, hunks in edited), 2),
        "insertions": round(sizes.count(0) / len(sizes), 2),
        "hunk_lines": round(fmean([size for size in sizes if size] or [1]), 2),
    }


def _fit_positions(profile: RepoProfile, tasks: Sequence[Task], nearby: Nearby) -> RepoProfile:
    """Scale every file's clustering, in proportion to its own conflicts, until the overall rate is met."""
    owner, file, _ = draw_files(profile, tasks, seed=0)
    earlier, later = _nearby_touches(owner, file)
    hot = [file.path for file in profile.hot_files]

    def tendency(paths: Sequence[str]) -> float:
        # Two changes conflict when both go to the busy spot, hence the root.
        conflicts = sum(nearby.conflicting_by_file[path] for path in paths)
        return float(np.sqrt((conflicts + 0.5) / (sum(nearby.sharing_by_file[path] for path in paths) + 2)))

    *of_hot, of_others = map(tendency, [*zip(hot), [p for p in nearby.sharing_by_file if p not in hot]])

    def scaled(scale: float) -> RepoProfile:
        files = [
            file.but(clustering=round(min(scale * own, 1), 3))
            for file, own in zip(profile.hot_files, of_hot, strict=True)
        ]
        return profile.but(hot_files=tuple(files), clustering=round(min(scale * of_others, 1), 3))

    def conflict_rate(scale: float) -> float:
        touch, start, end = draw_hunks(scaled(scale), file, seed=0)
        first = touch.searchsorted(np.arange(len(file) + 1))
        pair, slot = spread(np.diff(first)[earlier])
        ours = first[earlier[pair]] + slot
        # Of the later change's hunks, only the last to start by the end of ours can reach it.
        stride = profile.lines + 1
        theirs = (touch * stride + start).searchsorted(later[pair] * stride + end[ours], side="right") - 1
        hit = pair[(theirs >= first[later[pair]]) & (end[theirs] >= start[ours])]
        return _rate(owner[earlier[hit]], owner[later[hit]], len(tasks))

    # The last line edited understates a file's length. If that alone gives too many conflicts, lengthen it.
    for _ in range(6):
        if conflict_rate(0) <= nearby.conflict_rate:
            break
        profile = profile.but(lines=profile.lines * 2)
    return scaled(_solve(conflict_rate, nearby.conflict_rate, highest=2))


def _nearby_touches(owner: Integers, file: Integers) -> tuple[Integers, Integers]:
    """Every two touches of one file by nearby tasks, as places in the arrays."""
    order = file.argsort(kind="stable")
    position = (file * (owner[-1] + 1 + NEARBY) + owner)[order]
    following = position.searchsorted(position + NEARBY, side="right") - np.arange(1, len(order) + 1)
    earlier, slot = spread(following)
    return order[earlier], order[earlier + 1 + slot]


def _rate(earlier: Integers, later: Integers, tasks: int) -> float:
    """The share of all nearby pairs of tasks that is listed."""
    listed = np.zeros((tasks, NEARBY), dtype=bool)
    listed[earlier, later - earlier - 1] = True
    return float(listed.mean())


def _solve(rising: Callable[[float], float], target: float, highest: float) -> float:
    """Where between 0 and `highest` a rising function comes closest to `target`, by bisection."""
    low, high = 0.0, highest
    while high - low > 0.005:
        middle = (low + high) / 2
        low, high = (middle, high) if rising(middle) < target else (low, middle)
    return round((low + high) / 2, 2)
