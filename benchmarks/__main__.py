"""Time csvm beside its peers on the NAME.train and NAME.test pairs in a folder.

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

from benchmarks.cases import Case, cases_for, in_running_order
from benchmarks.compare import Results, less_accurate
from benchmarks.datasets import GENERATED, PACKAGED, SUITE, Dataset, find_pairs
from benchmarks.jobs import INTELEX, Job
from benchmarks.measure import DONE, STOPPED, Run, append_runs, measure, read_runs
from benchmarks.publish import pages, sheet

LEAST_LIMIT = 10.0


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    add = parser.add_argument
    add("data", type=Path, help="the folder of pairs, plain or .xz")
    add("--suite", type=Path, metavar="FOLDER", help="more pairs, to set beside boosting only")
    add("-k", "--cases", default="", metavar="REGEX", help="run only cases whose name matches")
    add("--list", action="store_true", help="print the cases' names, and run nothing")
    add("--csvm-only", action="store_true", help="run no peer")
    add("--again", action="store_true", help="first forget csvm's runs in the chosen cases")
    add("--repeats", type=int, default=3, help="the most runs of a job; 0 only reports (3)")
    add("--budget", type=float, default=5, help="repeat a job only within so many seconds (5)")
    add("--timeout", type=float, default=90, help="stop any run after so many seconds (90)")
    add("--minutes", type=float, default=25, help="stop after about so many minutes (25)")
    add("--no-extra", action="store_true", help="leave out generated and packaged data sets")
    add("--out", type=Path, default=Path("build/bench"), help="where results go (build/bench)")
    add("--publish", action="store_true", help="put the results in the README and the manual")
    return parser.parse_args()


def gather_data(arguments: argparse.Namespace) -> dict[str, Dataset]:
    unpacked = arguments.out / "unpacked"
    datasets = find_pairs(arguments.data, unpacked)
    if not datasets:
        sys.exit(f"{arguments.data} holds no NAME.train and NAME.test pair.")
    if arguments.suite:
        datasets = find_pairs(arguments.suite, unpacked / SUITE, SUITE) | datasets
    if not arguments.no_extra:
        covtype = datasets.get("covtype-binary")
        sources = [covtype.train, covtype.test] if covtype else []
        for source, module, more in ((GENERATED, "extra", sources), (PACKAGED, "packaged", [])):
            folder = arguments.out / source
            # In a process of its own: a child's peak memory reads no lower than this one's.
            subprocess.run(
                [sys.executable, "-m", f"benchmarks.{module}", folder, *more], check=True
            )
            datasets = find_pairs(folder, unpacked, source) | datasets
    return datasets


def patience(job: Job, case: Case, results: Results) -> float:
    """Seconds after which a peer can no longer change the case's verdict."""
    ours = results.median(case.data, case.ours)
    if case.patience:  # The RBF SVM's score is the one that csvm claims to come close to.
        return case.patience * (2 if job.tool == INTELEX else 1)
    if ours is None or ours.status != DONE:
        return LEAST_LIMIT
    others = [results.median(case.data, peer) for peer in case.peers if peer != job]
    rivals = [run for run in others if run and run.status == DONE and not less_accurate(run, ours)]
    if rivals:
        return 1.5 * min(run.whole for run in rivals) + 1
    return max(LEAST_LIMIT, ours.whole * max(5, 1.2 * (case.speedup or 0)))


def is_due(earlier: list[Run], repeat: int, limit: float, budget: float) -> bool:
    if done := [run.whole for run in earlier if run.status == DONE]:
        return len(done) <= repeat and sum(done) + done[-1] <= budget
    stopped_at = max((run.whole for run in earlier if run.status == STOPPED), default=0)
    return not repeat and limit >= 1.5 * stopped_at  # Only a fix or much more time can help.


def run_cases(
    cases: list[Case], datasets: dict[str, Dataset], arguments: argparse.Namespace, started: float
) -> None:
    path = arguments.out / "runs.csv"
    uses: dict[tuple[str, Job], list[Case]] = {}
    for case in cases:
        for job in (case.ours, *case.peers):
            uses.setdefault((case.data, job), []).append(case)
    for tool in sorted({job.tool for _, job in uses if not job.installed}):
        print(f"Skipping {tool}: it is not installed.")
    plan = [
        (name, job) for name, job in uses if job.installed and (job.ours or not arguments.csvm_only)
    ]
    runs = read_runs(path)
    if arguments.again:
        forgotten = {(name, job.label) for name, job in plan if job.ours}
        runs = [run for run in runs if (run.data, run.job) not in forgotten]
        path.unlink(missing_ok=True)
        append_runs(path, runs)
    results = Results(runs)
    for repeat in range(arguments.repeats):
        for position, (name, job) in enumerate(plan, 1):
            limit, earlier = arguments.timeout, results.runs[name, job.label]
            if not job.ours:
                wanted = max(patience(job, case, results) for case in uses[name, job])
                limit = min(limit, round(wanted))
            if not is_due(earlier, repeat, limit, arguments.budget):
                continue
            place = f"pass {repeat + 1}, {position}/{len(plan)}"
            if time.monotonic() - started + (0 if job.ours else limit) > 60 * arguments.minutes:
                print(f"Out of time at {place}. The same command resumes.")
                return
            run = measure(job, datasets[name], limit)
            earlier.append(run)
            append_runs(path, [run])
            score = "" if run.score is None else f", score {100 * run.score:.2f}"
            figures = f"{run.status}, {run.whole:.2f} s, {run.peak_mb:.0f} MB{score}"
            clock = f"[{time.monotonic() - started:4.0f} s, {place}]"
            print(f"{clock} {name}: {job.label}: {figures}", flush=True)


def main() -> None:
    arguments, started = parse_arguments(), time.monotonic()
    arguments.out = arguments.out.absolute()
    arguments.out.mkdir(parents=True, exist_ok=True)
    os.environ["PATH"] = os.pathsep.join([os.path.dirname(sys.executable), os.environ["PATH"]])
    for name in ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE"):  # They hold back NumPy, and not MKL.
        os.environ.pop(name, None)
    datasets = gather_data(arguments)
    cases = cases_for(datasets)
    chosen = in_running_order([case for case in cases if re.search(arguments.cases, case.name)])
    if arguments.list:
        print(*(case.name for case in chosen), sep="\n")
        return
    with suppress(KeyboardInterrupt):
        run_cases(chosen, datasets, arguments, started)

    results = Results(read_runs(arguments.out / "runs.csv"))
    sheet.write(arguments.out / pages.SHEET.name, sheet.rows_for(cases, results, datasets))
    covered = list(filter(results.cover, cases))
    coverage = f"The runs cover {len(covered)} of the {len(cases)} cases."
    print(f"{coverage} runs.csv and {pages.SHEET.name} are in {arguments.out}")
    if arguments.publish:
        if not covered:
            sys.exit("There is nothing to publish.")
        sheet.write(pages.SHEET, sheet.rows_for(covered, results, datasets))
        pages.publish(machine=f"{coverage} {sheet.machine()}")


main()
