"""From runs to medians, and from medians to each case's ratio and verdict."""

from collections import defaultdict
from dataclasses import dataclass
from statistics import median

from benchmarks.cases import Case
from benchmarks.jobs import START_UP, Job
from benchmarks.measure import DONE, FAILED, STOPPED, Run

CLEARLY_LESS_ACCURATE = 0.005


class Results:
    def __init__(self, runs: list[Run]) -> None:
        self.runs: dict[tuple[str, str], list[Run]] = defaultdict(list)
        for run in runs:
            self.runs[run.data, run.job].append(run)

    def median(self, data: str, job: str) -> Run | None:
        """Each figure's median over the finished runs; or else the last attempt."""
        runs = self.runs[data, job]
        done = [run for run in runs if run.status == DONE]
        if not done:
            return runs[-1] if runs else None
        summary = Run(data, job)
        for name in ("whole", "fit", "predict", "step", "score", "peak_mb"):
            if getattr(done[0], name) is not None:
                setattr(summary, name, median(getattr(run, name) for run in done))
        return summary

    def of(self, case: Case, job: Job, as_peer: bool) -> Run | None:
        return self.median((as_peer and case.peer_data) or case.data, job.label)

    def start_up(self) -> float:
        times = [
            run.whole for key, runs in self.runs.items() for run in runs if key[1] == START_UP.label
        ]
        return median(times) if times else 0.0


def less_accurate(peer: Run, ours: Run) -> bool:
    scored = peer.score is not None and ours.score is not None
    return scored and peer.score < ours.score - CLEARLY_LESS_ACCURATE


@dataclass
class Comparison:
    case: Case
    ours: Run
    peer: Run | None

    @property
    def speedup(self) -> float | None:
        """The peer's time over ours. If the peer was stopped, this is a lower bound."""
        if self.peer is None:
            return None
        theirs, ours = getattr(self.peer, self.case.part), getattr(self.ours, self.case.part)
        return theirs / ours if theirs and ours and self.ours.status == DONE else None

    def misses(self, start_up: float) -> list[str]:
        """The goals that were missed, and with "?" those that a missing figure leaves open."""
        case, ours, peer = self.case, self.ours, self.peer
        if ours.status != DONE:
            return [ours.status]
        seconds, missed = getattr(ours, case.part), []
        if case.score and round(100 * ours.score, 6) < round(case.score, 6):
            missed.append(f"score {case.score:g}")
        if case.peak_mb and ours.peak_mb > case.peak_mb:
            missed.append(f"{case.peak_mb:g} MB")
        if case.seconds and seconds > case.seconds:
            missed.append(f"{case.seconds:.2g} s")
        if not case.peers:
            return missed
        if self.speedup is None:
            return [*missed, "peer?"]
        unsure = "?" * (peer.status == STOPPED)
        theirs = getattr(peer, case.part)
        wanted = 2 if case.speedup is None and theirs > 2 else case.speedup
        if case.speedup is None and less_accurate(peer, ours):
            pass  # No peer reached this accuracy, so there is no time to beat.
        elif wanted is None:
            commands = len(case.ours.commands) if case.part == "whole" else 1
            missed += ["start-up"] * (seconds > theirs + commands * start_up)
        elif self.speedup < wanted:
            missed.append(f"{wanted:.2g}x{unsure}")
        if case.within and not unsure and 100 * (peer.score - ours.score) > case.within:
            missed.append(f"within {case.within:g} points")
        if case.memory_ratio and ours.peak_mb > case.memory_ratio * peer.peak_mb:
            missed.append(f"{case.memory_ratio:g}x the memory{unsure}")
        return missed


def compare(case: Case, results: Results) -> Comparison | None:
    """Against the fastest peer that is not clearly less accurate; failing that, the closest."""
    if (ours := results.of(case, case.ours, as_peer=False)) is None:
        return None
    peers = [results.of(case, job, as_peer=True) for job in case.peers]
    peers = [peer for peer in peers if peer and peer.status != FAILED]
    rivals = [peer for peer in peers if not less_accurate(peer, ours)]
    if rivals:
        best = min(rivals, key=lambda peer: getattr(peer, case.part) or float("inf"))
    else:
        best = max(peers, key=lambda peer: peer.score, default=None)
    return Comparison(case, ours, best)
