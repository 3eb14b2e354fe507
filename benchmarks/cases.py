"""What is compared with what, and the goal of each comparison.

A case applies when a data set of its name is present. Those that name the same job share its
runs. List a case's peers fastest first: the later ones are stopped once they are far behind.
"""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

from benchmarks.datasets import PACKAGED, SUITE, Dataset
from benchmarks.jobs import (
    SVM_EASY,
    Job,
    api,
    catboost,
    command,
    csvm,
    csvm_on_one_core,
    csvm_then,
    intelex,
    liblinear,
    libsvm,
    lightgbm,
    multicore,
    port,
    probe,
    sklearn,
    through_pandas,
)


@dataclass(frozen=True)
class Case:
    topic: str
    data: str
    ours: Job
    peers: tuple[Job, ...] = ()
    part: str = "whole"  # Which of a run's times is compared.
    patience: float | None = None  # Seconds that every peer gets, where its score matters too.
    speedup: float | None = None  # A goal, as are the rest: at least this.
    score: float | None = None  # At least, in points: percent, or 100 R^2.
    within: float | None = None  # At most so many points below the peer.
    peak_mb: float | None = None
    memory_ratio: float | None = None  # At most, ours over the peer's.
    seconds: float | None = None

    @property
    def name(self) -> str:
        return f"{self.topic}/{self.data}/{self.ours.label}/{self.part}"


ALTERNATIVES = "default beside boosting"
CLASSICS = ("letter", "ijcnn1", "a9a", "connect-4", "mnist", "covtype-binary")
# fmt: off
DEFAULT_SCORES = {
    "letter": 97.9, "satimage": 91.2, "pendigits": 98.1, "svmguide1": 97.0, "usps": 95.0,
    "ijcnn1": 98.7, "a9a": 85.0, "w8a": 99.1, "connect-4": 85.7, "mnist": 98.0,
    "covtype-binary": 96.6, "sector": 93.9, "20news-tfidf": 85.1, "20news-binary": 86.0,
    "cadata": 82.0, "abalone": 57.0,
}
TUNED_RBF = {  # C and gamma, for the rows as they are.
    "letter": (16, 4), "ijcnn1": (32, 2), "a9a": (8, 0.03125), "w8a": (64, 0.025),
    "connect-4": (8, 0.09), "usps": (8, 0.03), "mnist": (8, 0.03),
}
GRID_WINNERS = {  # Likewise for standardised columns: the output of programs/grid.py.
    "ames-r": (64, 0.0002), "cells": (1, 0.018), "concrete-r": (16, 0.12),
    "cps1988-r": (4, 0.021), "hpc": (256, 0.038), "spam": (64, 0.0044),
}
# fmt: on
SHAPES = ("tall", "wide-dense", "wide-sparse", "many-class", "imbalanced", "embeddings")
MOST_KERNEL_ROWS, MOST_KERNEL_FEATURES = 150_000, 2000
CACHE = "cache_size=2000"


def cases_for(datasets: dict[str, Dataset]) -> list[Case]:
    by_size = sorted(datasets.values(), key=lambda data: data.size)
    sets = [data for data in by_size if not data.table]
    cases = [_alternatives(data) for data in sets if data.name in CLASSICS]
    for source in (PACKAGED, SUITE):
        cases += [_alternatives(data) for data in sets if data.source == source]
    cases += [_default_model(data) for data in sets if _takes_the_default(data)]
    for more in (_exact_kernels, _linear, _maps, _tables, _decisions, _python, _tuning):
        cases += more()
    cases += [*_memory(), *_steps(datasets), *_cores()]
    return [case for case in cases if case.data in datasets]


def in_running_order(cases: list[Case]) -> list[Case]:
    """The README's first. Then the topics take turns, so that a short run has some of each."""
    sizes, passed = Counter(case.topic for case in cases), Counter()

    def turn(case: Case) -> float:
        passed[case.topic] += 1
        return -1 if case.topic == ALTERNATIVES else (passed[case.topic] - 1) / sizes[case.topic]

    return sorted(cases, key=turn)


def _takes_the_default(data: Dataset) -> bool:
    return data.source == PACKAGED or data.name in (*DEFAULT_SCORES, *SHAPES)


def _rbf(name: str) -> str:
    return "-c {} -g {}".format(*TUNED_RBF[name])


def _intelex_rbf(name: str, regression: bool = False) -> Job:
    """With the best known parameters, or else what a careful user would try first."""
    if name in TUNED_RBF:
        return intelex("SVC(C={}, gamma={}, {})".format(*TUNED_RBF[name], CACHE))
    C, gamma = GRID_WINNERS.get(name, (3 if regression else 10, "scale"))
    machine = f"{'SVR' if regression else 'SVC'}(C={C}, gamma={gamma!r}, {CACHE})"
    scaled = f"make_pipeline(StandardScaler(), {machine})"
    if regression:
        return intelex(f"TransformedTargetRegressor({scaled}, transformer=StandardScaler())")
    return intelex(scaled)


def _other_svms(data: Dataset) -> list[Job]:
    peers = [liblinear("-s 11" if data.regression else "")]
    if data.rows <= MOST_KERNEL_ROWS and data.features <= MOST_KERNEL_FEATURES:
        peers.append(_intelex_rbf(data.name, data.regression))
    return peers


def _alternatives(data: Dataset) -> Case:
    peers = [] if data.source == SUITE else _other_svms(data)
    peers += [lightgbm(data.regression), catboost(data.regression)]
    ours = api("ClusteredSVR()" if data.regression else "ClusteredSVC()")
    return Case(ALTERNATIVES, data.name, ours, tuple(peers), "calls", patience=45)


def _default_model(data: Dataset) -> Case:
    name, ours = data.name, csvm("-s 3" if data.regression else "")
    goals = {"score": DEFAULT_SCORES.get(name)}
    if name in ("covtype-binary", "mnist"):
        goals["peak_mb"] = 600
    return Case("default model", name, ours, tuple(_other_svms(data)), **goals)


def _exact_kernels() -> Iterator[Case]:
    for name in TUNED_RBF:
        far_behind = name in ("connect-4", "mnist", "a9a", "w8a")
        peers = (_intelex_rbf(name), *[libsvm(_rbf(name))] * (not far_behind))
        yield Case("exact kernels", name, csvm(_rbf(name)), peers, speedup=5, within=0.2)
    for name, options, expression in [
        ("satimage", "-t 0 -c 1", None),
        ("satimage", "-t 3 -g 0.01", None),
        ("usps", "-t 1 -g 0.03 -r 1", f"SVC(kernel='poly', gamma=0.03, coef0=1, {CACHE})"),
        ("usps", "-s 1 -n 0.1 -g 0.03", f"NuSVC(nu=0.1, gamma=0.03, {CACHE})"),
        ("ijcnn1", "-s 2 -n 0.05 -g 0.5", None),
        ("friedman", "-s 3 -c 10 -g 0.5 -p 1", f"SVR(C=10, gamma=0.5, epsilon=1, {CACHE})"),
        ("abalone", "-s 4 -c 100 -g 1", None),
    ]:
        peers = (intelex(expression), libsvm(options)) if expression else (libsvm(options),)
        yield Case("exact kernels", name, csvm(options), peers, within=0.2)
    many = "-s 0 -c 4 -g 0.05"
    jobs = csvm(many), (libsvm(many),)
    yield Case("exact kernels", "thousand-class", *jobs, speedup=4, memory_ratio=2)
    for flag in ("-v 5", "-b 1"):
        options = f"{_rbf('letter')} {flag}"
        yield Case("exact kernels", "letter", csvm(options), (libsvm(options),))
    for name in ("ijcnn1", "a9a", "connect-4"):
        local = csvm(f"{_rbf(name)} -k auto")
        yield Case("a kernel with -k auto", name, local, (csvm(_rbf(name)),), within=0.3)


def _linear() -> Iterator[Case]:
    for name, solvers in {
        "a9a": (1,),
        "friedman": (11, 13),
        "connect-4": (1, 4, 5, 7),
        "covtype-binary": (0, 1, 6),
        "20news-tfidf": (0, 1, 4, 5),
        "sector": (1,),
        "gaussian": (2,),
        "embeddings": (0, 1, 6),
        "ijcnn1": ("2 -v 5", "2 -C"),
    }.items():
        for solver in solvers:
            options = f"-s {solver}"
            peers = (liblinear(options), *([multicore(options)] if solver in (0, 1) else []))
            if solver == 1 and name in CLASSICS:  # The default's cases have run this one.
                peers = (liblinear(), peers[1])
            yield Case("linear", name, csvm(f"--liblinear {options}"), peers)


def _pipeline(step: str, C: float) -> Job:
    return sklearn(f"make_pipeline({step}, LinearSVC(C={C}))")


def _maps() -> Iterator[Case]:
    poly = "-t 1 -d 2 -g 0.03125 -r 1"
    sampler = "RBFSampler(gamma=1, n_components=2000, random_state=0)"
    landmarks = "Nystroem(gamma=0.03, n_components=1000, random_state=0)"
    for name, options, peer, score in [
        ("letter", "--map fourier -c 16 -g 1", _pipeline(sampler, 16), 96.6),
        ("usps", "--map nystroem -c 8 -g 0.03", _pipeline(landmarks, 8), None),
        ("a9a", f"{poly} --map powerset", libsvm(poly), 84.6),
        ("surf-bovw", "--kernel chi2 --map additive", _pipeline("AdditiveChi2Sampler()", 1), 68.5),
        ("surf-bovw", "--kernel exp-chi2 -c 4", sklearn("SVC(C=10, kernel=chi2_kernel)"), 70.5),
    ]:
        yield Case("maps", name, csvm(options), (peer,), score=score)
    for name, options in [
        ("letter", "--map nystroem -c 16 -g 1"),
        ("ijcnn1", "--map fourier -c 32 -g 0.5"),
        ("ijcnn1", "--map nystroem -c 32 -g 0.5"),
        ("usps", "--map fourier -c 8 -g 0.03"),
    ]:
        yield Case("a kernel with --map", name, csvm(options), (csvm(_rbf(name)),))
    yield Case("--hash-bits 18", "20news-binary", csvm("--hash-bits 18"), (csvm(),), within=0.7)
    paper = csvm("--paper -k 128 --lambda 0.1 -c 10")
    yield Case("paper's form", "letter-tr", paper, (libsvm(),), speedup=1, score=91.7)


def _tables() -> Iterator[Case]:
    peers = (through_pandas("LightGBM"),)
    for name in ("mlc-churn-csv", "churn-csv"):
        yield Case("CSV tables", name, csvm("--label churn --id account"), peers, speedup=1)
        yield Case("data frames", name, through_pandas("csvm API"), peers)
    for name in ("mlc-churn-csv", "spam"):
        yield Case("serving a row", name, probe("csvm", "serve"), part="step", seconds=1e-3)


def _decisions() -> Iterator[Case]:
    """Each on a small and a large set, beside the plain job."""
    for name in ("spam", "fertility"):
        yield Case("--threshold f1", name, csvm("--threshold f1"), (csvm(),))
        for line in ("csvm-info --importance test model", "csvm-plot --report model test a.png"):
            topic = " ".join(line.split()[:2])
            yield Case(topic, name, csvm_then("-b 1", line), (csvm(),), "predict")
        yield Case("importances in Python", name, probe("csvm", "importances"),
                   (probe("LightGBM", "peer_importances"),), "step")  # fmt: skip
    for name in ("concrete-r", "cps1988-r"):
        ours = csvm_then("-s 3 -b 1", "csvm-predict --interval 0.9 test model out")
        yield Case("--interval 0.9", name, ours, (csvm("-s 3"),))
        yield Case("intervals in Python", name, probe("csvm", "intervals"), part="step")


def _python() -> Iterator[Case]:
    for name in ("spam", "letter", "a9a"):
        large = name != "spam"
        peers = (intelex("SVC()"),) if large else (intelex("SVC()"), sklearn("SVC()"))
        goals = {"speedup": 3 if large else None, "within": 0.1}
        yield Case("csvm.svm", name, port("SVC()"), peers, "calls", **goals)
    for name in ("spam", "embeddings", "wide-sparse"):
        yield Case("csvm.svm", name, port("LinearSVC()"), (sklearn("LinearSVC()"),), "calls")
    ours, peer = probe("csvm", "small_fit"), probe("scikit-learn", "peer_small_fit")
    yield Case("csvm.svm", "cells", ours, (peer,), "step", speedup=1)


def _tuning() -> Iterator[Case]:
    for name in ("letter", "ijcnn1", "cells", "hpc", "spam", "ames-r", "concrete-r"):
        task = "-s 3" * name.endswith("-r")
        yield Case("--tune", name, csvm(f"{task} --tune"), (csvm(task),), speedup=1 / 15)
    yield Case("tuning", "svmguide1", csvm("--tune"), (SVM_EASY,), patience=20)


def _steps(datasets: dict[str, Dataset]) -> Iterator[Case]:
    def against(step: str) -> tuple[Job, tuple[Job], str]:
        return probe("csvm", step), (probe("scikit-learn", f"peer_{step}"),), "step"

    for name in ("usps", "covtype-binary"):
        yield Case("scaling", name, command("csvm-scale train"), (command("svm-scale train"),))
    for name in ("covtype-binary", "long-digits"):
        if name in datasets:
            yield Case("reading", name, *against("read"), seconds=datasets[name].size / 400e6)
    yield Case("one row in Python", "letter", *against("one_row"), speedup=2)


def _cores() -> Iterator[Case]:
    for name, options in [("mnist", ""), ("connect-4", ""), ("a9a", _rbf("a9a"))]:
        jobs = csvm(options), (csvm_on_one_core(options),)
        yield Case("every core, against one", name, *jobs, "fit", speedup=1.7)


def _memory() -> Iterator[Case]:
    for options in ("", "--liblinear -s 1"):
        jobs = csvm(f"{options} --memory 200M"), (csvm(options),)
        yield Case("--memory 200M", "covtype-binary", *jobs, peak_mb=210, within=0.3)
    yield Case("csvm-info", "covtype-tenfold", command("csvm-info train"), peak_mb=250)
    yield Case("ten times the rows", "covtype-tenfold", csvm(), peak_mb=1600)
