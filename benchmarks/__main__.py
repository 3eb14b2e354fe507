"""Time csvm beside its peers on every NAME.train and NAME.test pair in a folder.

Every job runs once before any is repeated, and each run is saved as it ends. So Ctrl-C still
leaves a report, and the same command resumes. To start afresh, delete runs.csv.
"""

import argparse
import os
import re
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

from benchmarks import report
from benchmarks.cases import Case, cases_for
from benchmarks.compare import Results, less_accurate
from benchmarks.datasets import Dataset, find_pairs
from benchmarks.jobs import Job
from benchmarks.measure import DONE, STOPPED, append_runs, measure, read_runs

LEAST_LIMIT = 10.0


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    add = parser.add_argument
    add("data", type=Path, help="the folder of pairs, plain or .xz")
    add("-k", "--cases", default="", metavar="REGEX", help="run only cases whose name matches")
    add("--list", action="store_true", help="print the cases' names, and run nothing")
    add("--csvm-only", action="store_true", help="run no peer")
    add("--again", action="store_true", help="first forget csvm's runs in the chosen cases")
    add("--repeats", type=int, default=3, help="the most runs of a job; 0 only reports (3)")
    add("--budget", type=float, default=5, help="repeat a job only within so many seconds (5)")
    add("--timeout", type=float, default=120, help="stop any run after so many seconds (120)")
    add("--no-extra", action="store_true", help="leave out generated and packaged data sets")
    add("--out", type=Path, default=Path("build/bench"), help="where results go (build/bench)")
    return parser.parse_args()


def gather_data(arguments: argparse.Namespace) -> dict[str, Dataset]:
    unpacked, extra = arguments.out / "unpacked", arguments.out / "extra"
    datasets = find_pairs(arguments.data, unpacked)
    if not datasets:
        sys.exit(f"{arguments.data} holds no NAME.train and NAME.test pair.")
    if not arguments.no_extra:
        covtype = datasets.get("covtype-binary")
        sources = [covtype.train, covtype.test] if covtype else []
        script = Path(__file__).with_name("extra.py")
        subprocess.run([sys.executable, script, extra, *sources], check=True)
        datasets = find_pairs(extra, unpacked) | datasets
    return datasets


def patience(job: Job, case: Case, results: Results) -> float:
    """Seconds after which a peer can no longer change the case's ratio or its verdict."""
    ours = results.of(case, case.ours, as_peer=False)
    if ours is None or ours.status != DONE:
        return LEAST_LIMIT
    others = [results.of(case, peer, as_peer=True) for peer in case.peers if peer != job]
    rivals = [run for run in others if run and run.status == DONE and not less_accurate(run, ours)]
    if rivals:
        return max(LEAST_LIMIT, 2 * min(run.whole for run in rivals))
    if case.speedup and case.speedup < 1:  # The peer is a yardstick, and not a rival.
        return max(LEAST_LIMIT, 2 * ours.whole)
    return max(2 * LEAST_LIMIT, ours.whole * max(10, 1.2 * (case.speedup or 0)))


def run_cases(
    cases: list[Case], datasets: dict[str, Dataset], arguments: argparse.Namespace
) -> None:
    path, started = arguments.out / "runs.csv", time.monotonic()
    uses: dict[tuple[str, Job], list[Case]] = {}
    for case in cases:
        uses.setdefault((case.data, case.ours), []).append(case)
        for peer in case.peers:
            uses.setdefault((case.peer_data or case.data, peer), []).append(case)
    for tool in sorted({job.tool for _, job in uses if not job.installed}):
        print(f"Skipping {tool}: it is not installed.")
    plan = [
        (name, job) for name, job in uses if job.installed and (job.ours or not arguments.csvm_only)
    ]
    plan.sort(key=lambda item: (datasets[item[0]].size, item[0], not item[1].ours))
    runs = read_runs(path)
    if arguments.again:
        forgotten = {(name, job.label) for name, job in plan if job.ours}
        runs = [run for run in runs if (run.data, run.job) not in forgotten]
        path.unlink(missing_ok=True)
        append_runs(path, runs)
    results = Results(runs)
    for repeat in range(arguments.repeats):
        for position, (name, job) in enumerate(plan, 1):
            limit = arguments.timeout
            if not job.ours:
                limit = min(
                    limit, round(max(patience(job, case, results) for case in uses[name, job]))
                )
            earlier = results.runs[name, job.label]
            done = [run.whole for run in earlier if run.status == DONE]
            if len(done) > repeat or (done and sum(done) + done[-1] > arguments.budget):
                continue
            stopped_at = max((run.whole for run in earlier if run.status == STOPPED), default=0)
            if not done and (repeat or limit < 1.5 * stopped_at):
                continue  # Only a fix, or much more time, is worth another try.
            run = measure(job, datasets[name], limit)
            earlier.append(run)
            append_runs(path, [run])
            score, seconds, peak_mb = report.figures(
                run, datasets[name], "step" if run.step else "whole"
            )
            clock = (
                f"[{time.monotonic() - started:4.0f} s, pass {repeat + 1}, {position}/{len(plan)}]"
            )
            print(f"{clock} {name}: {job.label}: {seconds}, {peak_mb} MB {score}", flush=True)


def main() -> None:
    arguments = parse_arguments()
    arguments.out = arguments.out.absolute()
    arguments.out.mkdir(parents=True, exist_ok=True)
    os.environ["PATH"] = os.pathsep.join([os.path.dirname(sys.executable), os.environ["PATH"]])
    datasets = gather_data(arguments)
    cases = cases_for(datasets)
    chosen = [case for case in cases if re.search(arguments.cases, case.name)]
    if arguments.list:
        print(*(case.name for case in chosen), sep="\n")
        return
    with suppress(KeyboardInterrupt):
        run_cases(chosen, datasets, arguments)

    from benchmarks.picture import draw  # Earlier, matplotlib would raise every peak.

    results = Results(read_runs(arguments.out / "runs.csv"))
    text = report.markdown(cases, results, datasets, report.machine())
    (arguments.out / "report.md").write_text(text)
    (arguments.out / "jobs.md").write_text(report.every_job(results, datasets))
    draw(cases, results, arguments.out / "accuracy-against-time.png")
    print(f"The tables, the picture and runs.csv are in {arguments.out}")


main()
