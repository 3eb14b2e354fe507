"""From runs to medians, and from medians to each case's closest peer and missed goals."""

from collections import defaultdict
from statistics import median

from benchmarks.cases import Case
from benchmarks.jobs import Job
from benchmarks.measure import DONE, STOPPED, Run

CLEARLY_LESS_ACCURATE = 0.005


class Results:
    def __init__(self, runs: list[Run]) -> None:
        self.runs: dict[tuple[str, str], list[Run]] = defaultdict(list)
        for run in runs:
            self.runs[run.data, run.job].append(run)

    def median(self, data: str, job: Job) -> Run | None:
        """Each figure's median over the finished runs; or else the last attempt."""
        runs = self.runs[data, job.label]
        done = [run for run in runs if run.status == DONE]
        if not done:
            return runs[-1] if runs else None
        summary = Run(data, job.label)
        for name in ("whole", "fit", "predict", "calls", "step", "score", "peak_mb"):
            if getattr(done[0], name) is not None:
                setattr(summary, name, median(getattr(run, name) for run in done))
        return summary

    def cover(self, case: Case) -> bool:
        """Whether every job has been tried. Until then, the wrong peer could be the rival."""
        jobs = (case.ours, *(peer for peer in case.peers if peer.installed))
        return all(self.runs[case.data, job.label] for job in jobs)


def less_accurate(peer: Run, ours: Run) -> bool:
    scored = peer.score is not None and ours.score is not None
    return scored and peer.score < ours.score - CLEARLY_LESS_ACCURATE


def rival(case: Case, ours: Run, peers: list[Run]) -> Run | None:
    """The fastest peer that is not clearly less accurate; failing that, the most accurate.

    A stopped peer has no score and only a bound on its time, so it yields to one that finished.
    """
    timed = [peer for peer in peers if peer.status in (DONE, STOPPED) and getattr(peer, case.part)]
    if level := [peer for peer in timed if not less_accurate(peer, ours)]:
        return min(level, key=lambda peer: (peer.status == STOPPED, getattr(peer, case.part)))
    return max(timed, key=lambda peer: peer.score, default=None)


def missed_goals(case: Case, ours: Run, peer: Run | None) -> list[str]:
    """With "?", those that a stopped peer leaves open."""
    if ours.status != DONE:
        return [ours.status]
    seconds, missed = getattr(ours, case.part), []
    if case.score and round(100 * ours.score, 6) < case.score:
        missed.append(f"score {case.score:g}")
    if case.peak_mb and ours.peak_mb > case.peak_mb:
        missed.append(f"{case.peak_mb:g} MB")
    if case.seconds and seconds > case.seconds:
        missed.append(f"{case.seconds:.2g} s")
    if peer is None:
        return missed
    unsure = "?" * (peer.status == STOPPED)
    if case.speedup and getattr(peer, case.part) < case.speedup * seconds:
        missed.append(f"{case.speedup:.2g}x{unsure}")
    if case.within and peer.score is not None and 100 * (peer.score - ours.score) > case.within:
        missed.append(f"within {case.within:g} points")
    if case.memory_ratio and ours.peak_mb > case.memory_ratio * peer.peak_mb:
        missed.append(f"{case.memory_ratio:g}x the memory{unsure}")
    return missed
