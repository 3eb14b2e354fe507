"""The summaries of the full table, as Markdown."""

from collections.abc import Callable, Iterable, Iterator
from statistics import fmean, geometric_mean

from benchmarks.cases import ALTERNATIVES
from benchmarks.compare import CLEARLY_LESS_ACCURATE
from benchmarks.datasets import GIVEN, PACKAGED, SUITE
from benchmarks.jobs import INTELEX
from benchmarks.measure import DONE, STOPPED
from benchmarks.publish.sheet import Row

PEERS = {
    "LIBLINEAR": "LIBLINEAR",
    INTELEX: "Tuned RBF SVM",
    "LightGBM": "LightGBM",
    "CatBoost": "CatBoost",
}
BOOSTERS = "LightGBM", "CatBoost"
SHOWN_UNSEEN, SHOWN_LOSSES = 4, 6
NO_ERROR = 100.5  # The half point keeps nearly perfect sets from ruling a mean of ratios.


def tool(label: str) -> str:
    return label.split()[0]


def grouped(rows: Iterable[Row], key: Callable[[Row], str]) -> dict[str, list[Row]]:
    groups: dict[str, list[Row]] = {}
    for row in rows:
        groups.setdefault(key(row), []).append(row)
    return groups


def _table(header: list[str], lines: list[list[str]], text_columns: int = 1) -> str:
    rule = ["---"] * text_columns + ["---:"] * (len(header) - text_columns)
    return "\n".join(f"| {' | '.join(line)} |" for line in [header, rule, *lines])


def _round(number: float) -> str:
    return (
        f"{number:,.0f}"
        if number >= 9.95
        else f"{number:.1f}"
        if number >= 0.995
        else f"{number:.2g}"
    )


def _duration(seconds: float) -> str:
    return f"{_round(1000 * seconds)} ms" if seconds < 0.01 else f"{_round(seconds)} s"


def _result(status: str, score: float | None, seconds: float | None) -> str:
    if status != DONE:
        return f"over {_duration(seconds)}" if status == STOPPED and seconds else status
    if score is None:
        return _duration(seconds)
    return (
        f"{score:.1f} in {_duration(seconds)}" if score >= 0 else f"below 0 in {_duration(seconds)}"
    )


def _ours(row: Row) -> str:
    return _result(row.status, row.score, row.seconds)


def _theirs(row: Row) -> str:
    return _result(row.peer_status, row.peer_score, row.peer_seconds)


def headline_sets(rows: list[Row]) -> tuple[list[list[Row]], list[list[Row]]]:
    """The rows of each classic set, and of the largest that the default was not developed on."""

    def of(source: str) -> list[list[Row]]:
        chosen = (row for row in rows if (row.case, row.source) == (ALTERNATIVES, source))
        return sorted(grouped(chosen, lambda row: row.data).values(), key=lambda set_: set_[0].rows)

    return of(GIVEN), of(PACKAGED)[-SHOWN_UNSEEN:]


def headline(rows: list[Row]) -> str:
    lines = []
    titles = "**Used to develop csvm**", "**Not used**"
    for title, sets in zip(titles, headline_sets(rows), strict=True):
        lines.append([title, *[""] * (2 + len(PEERS))])
        for group in sets:
            first, peers = group[0], {tool(row.peer): _theirs(row) for row in group if row.peer}
            cells = [peers.get(name, "not run") for name in PEERS]
            lines.append([first.data, f"{first.rows:,.0f}", _ours(first), *cells])
    table = _table(["Data", "Rows", "csvm", *PEERS.values()], lines)
    return "\n".join([table, "", *_in_words(rows)])


def _scored(rows: list[Row], source: str, peer: str) -> list[Row]:
    beside = (row for row in rows if (row.case, row.source) == (ALTERNATIVES, source))
    return [row for row in beside if row.lead is not None and tool(row.peer) == peer]


def _error_ratio(rows: list[Row]) -> str:
    ratios = ((NO_ERROR - row.score) / (NO_ERROR - row.peer_score) for row in rows)
    return f"{geometric_mean(ratios):.2f}"


def _time_ratio(rows: list[Row]) -> str:
    return _round(1 / geometric_mean(row.speedup for row in rows))


def _in_words(rows: list[Row]) -> Iterator[str]:
    for source, which in ((SUITE, "were used to develop it"), (PACKAGED, "were not")):
        groups = {peer: found for peer in BOOSTERS if (found := _scored(rows, source, peer))}
        if groups:
            count = max(map(len, groups.values()))
            ratios = (
                f"{_error_ratio(found)} of {peer}'s in {_time_ratio(found)} times its time"
                + f" (on the {len(found)} that it finished)" * (len(found) < count)
                for peer, found in groups.items()
            )
            yield f"On {count} tables that {which}, csvm's error is {', and '.join(ratios)}."


def boosting(rows: list[Row]) -> str:
    lines = []
    for source, title in ((SUITE, "Used to develop csvm"), (PACKAGED, "Not used")):
        for peer in (INTELEX, *BOOSTERS):
            if group := _scored(rows, source, peer):
                ahead = f"{sum(row.lead > 0 for row in group)} of {len(group)}"
                lines.append([title, PEERS[peer], _error_ratio(group), _time_ratio(group), ahead])
    return _table(["Tables", "Peer", "Error ratio", "Time ratio", "csvm is ahead on"], lines, 2)


def _judged(rows: list[Row], inward: bool = False) -> list[Row]:
    """Each case beside its rival: another tool, or else csvm without the option in question."""
    return [
        row
        for row in rows
        if row.rival and row.status == DONE and row.case != ALTERNATIVES
        if row.peer.startswith("csvm") == inward
    ]


def _speedup(row: Row) -> str:
    return "over " * row.over + _round(row.speedup)


def _mean_lead(rows: list[Row]) -> str:
    leads = [row.lead for row in rows if row.lead is not None]
    return f"{fmean(leads):+z.1f}" if leads else ""


def modes(rows: list[Row]) -> str:
    lines = []
    for case, group in grouped(_judged(rows), lambda row: row.case).items():
        group.sort(key=lambda row: row.speedup)
        mean = _round(geometric_mean(row.speedup for row in group))
        speedups = (
            "over " * any(row.over for row in group) + mean,
            *map(_speedup, (group[0], group[-1])),
        )
        peers = ", ".join(sorted({tool(row.peer) for row in group}))
        lines.append([case, peers, str(len(group)), *speedups, _mean_lead(group)])
    return _table(
        ["Mode", "Rivals", "Cases", "Speed-up", "Worst", "Best", "Points ahead"], lines, 2
    )


def _span(numbers: Iterable[float], show: Callable[[float], str] = _round) -> str:
    return " to ".join(dict.fromkeys(map(show, (min(found := list(numbers)), max(found)))))


def options(rows: list[Row]) -> str:
    lines = []
    for case, group in grouped(_judged(rows, inward=True), lambda row: row.case).items():
        leads = [row.lead for row in group if row.lead is not None]
        times, sizes = _span(row.seconds for row in group), _span(row.mb for row in group)
        ratios = _span(1 / row.speedup for row in group)
        lines.append([f"`{case}`" if case.startswith(("-", "csvm")) else case, times, ratios, sizes,
                      _span(leads, "{:+z.1f}".format) if leads else ""])  # fmt: skip
    return _table(["With", "Seconds", "Times the plain job's", "Peak MB", "Points gained"], lines)


def alone(rows: list[Row]) -> str:
    """Jobs with no peer, and those that did not finish, which no other table would show."""
    chosen = [row for row in rows if not row.peer or (row.rival and row.status != DONE)]
    lines = [[row.case, row.data, _ours(row), f"{row.mb:,.0f}"] for row in chosen]
    return _table(["Job", "Data", "Result", "Peak MB"], lines, 2)


def _losses(what: str, lost: list[Row], cases: int) -> str:
    lines = [[row.data, f"`{row.job}`", _ours(row), tool(row.peer), _theirs(row)] for row in lost]
    table = _table(["Data", "Job", "Result", "Peer", "Its result"], lines[:SHOWN_LOSSES], 5)
    return (
        f"csvm is {what} in {len(lost)} of {cases} cases."
        + f" The largest losses:\n\n{table}" * bool(lost)
    )


def slower(rows: list[Row]) -> str:
    judged = _judged(rows)
    lost = [row for row in judged if row.speedup < 1]
    lost.sort(key=lambda row: row.peer_seconds - row.seconds)  # By ratio, start-up would fill it.
    return _losses("slower than its rival", lost, len(judged))


def less_accurate(rows: list[Row]) -> str:
    scored = (row for row in rows if row.lead is not None and not row.peer.startswith("csvm"))
    # The default model's command and its estimator are one model, and count once.
    jobs = grouped(scored, lambda row: row.data + row.job * (not row.case.startswith("default")))
    worst = sorted(
        (min(g, key=lambda row: row.lead) for g in jobs.values()), key=lambda row: row.lead
    )
    margin = 100 * CLEARLY_LESS_ACCURATE
    lost = [row for row in worst if row.lead < -margin]
    return _losses(f"over {margin:g} points behind the most accurate peer", lost, len(worst))
