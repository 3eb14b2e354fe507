"""What is compared with what, and the goal of each comparison.

A case applies when a data set of its name is present. Cases that name the same job share its runs.
List a case's peers fastest first: the later ones are stopped once they are far behind.
"""

from collections.abc import Iterator
from dataclasses import dataclass

from benchmarks.datasets import Dataset
from benchmarks.jobs import (
    START_UP,
    SVM_EASY,
    Job,
    api,
    command,
    csvm,
    csvm_on_one_core,
    intelex,
    liblinear,
    libsvm,
    lightgbm,
    multicore,
    port,
    probe,
    sklearn,
)


@dataclass(frozen=True)
class Case:
    """With no `speedup`, the goal is 2 if the peer takes over 2 s, else to lose only start-up."""

    topic: str
    data: str
    ours: Job
    peers: tuple[Job, ...] = ()
    part: str = "whole"  # Which of a run's times is compared.
    peer_data: str | None = None  # If the peers run on another data set.
    speedup: float | None = None  # At least; 0 for no goal.
    score: float | None = None  # At least, in points: percent, or 100 R^2.
    within: float | None = None  # At most so many points below the peer.
    peak_mb: float | None = None
    memory_ratio: float | None = None  # At most, ours over the peer's.
    seconds: float | None = None

    @property
    def name(self) -> str:
        return f"{self.topic}/{self.data}/{self.ours.label}/{self.part}"


# fmt: off
DEFAULT_SCORES = {
    "letter": 97.9, "satimage": 91.2, "pendigits": 98.1, "svmguide1": 97.0, "usps": 95.0,
    "ijcnn1": 98.7, "a9a": 85.0, "w8a": 99.1, "connect-4": 85.7, "mnist": 98.0,
    "covtype-binary": 96.6, "sector": 93.9, "20news-tfidf": 85.1, "20news-binary": 86.0,
    "cadata": 82.0, "abalone": 57.0,
}
TUNED_RBF_SCORES = {
    "svmguide1": 96.5, "satimage": 91.5, "pendigits": 98.1, "usps": 95.3, "letter": 98.0,
    "ijcnn1": 98.7, "a9a": 85.1, "w8a": 99.2,
}
TUNED_RBF = {  # C and gamma
    "letter": (16, 4), "ijcnn1": (32, 2), "a9a": (8, 0.03125), "w8a": (64, 0.025),
    "connect-4": (8, 0.09), "usps": (8, 0.03), "mnist": (8, 0.03),
}
SPEEDUPS_OVER_LIBLINEAR = {
    "connect-4": 2, "skin": 2, "mnist": 2, "sector": 1.5, "covtype-binary": 1, "20news-tfidf": 1,
}
# fmt: on
SPECIAL_PURPOSE = ("covtype-tenfold", "long-digits", "letter-tr", "thousand-class")
MOST_KERNEL_ROWS, MOST_KERNEL_FEATURES, MOST_LIBSVM_BYTES = 250_000, 2000, 4e6
CACHE = "cache_size=2000"


def cases_for(datasets: dict[str, Dataset]) -> list[Case]:
    smallest = min(datasets.values(), key=lambda data: (data.name != "heart_scale", data.size))
    cases = [Case("start-up", smallest.name, csvm(), (START_UP,), "fit", speedup=1 / 1.3)]
    for data in datasets.values():
        if data.name not in SPECIAL_PURPOSE and not data.table:
            cases += _default_model(data)
    for more in (_scale_and_paper, _exact_kernels, _maps, _linear, _tuning, _python, _port, _cores):
        cases += more()
    cases += [*_tables(), *_steps(datasets)]
    return [case for case in cases if {case.data, case.peer_data or case.data} <= set(datasets)]


def _rbf(name: str) -> str:
    return "-c {} -g {}".format(*TUNED_RBF[name])


def _intelex_rbf(data: str, regression: bool = False) -> Job:
    """With the best known parameters, or else what a careful user would try first."""
    if data in TUNED_RBF:
        return intelex("SVC(C={}, gamma={}, {})".format(*TUNED_RBF[data], CACHE))
    if regression:
        machine = f"make_pipeline(StandardScaler(), SVR(C=3, {CACHE}))"
        return intelex(f"TransformedTargetRegressor({machine}, transformer=StandardScaler())")
    return intelex(f"make_pipeline(StandardScaler(), SVC(C=10, {CACHE}))")


def _tuned_peers(name: str) -> tuple[Job, ...]:
    hopeless = name in ("connect-4", "mnist")  # LIBSVM takes minutes.
    return (_intelex_rbf(name),) if hopeless else (_intelex_rbf(name), libsvm(_rbf(name)))


def _default_model(data: Dataset) -> Iterator[Case]:
    name, task = data.name, "-s 3" if data.regression else ""
    peers = [liblinear("-s 11" if data.regression else "")]
    if name in TUNED_RBF:
        peers += _tuned_peers(name)
    elif data.rows <= MOST_KERNEL_ROWS and data.features <= MOST_KERNEL_FEATURES:
        peers.append(_intelex_rbf(name, data.regression))
    if data.size <= MOST_LIBSVM_BYTES and data.rows <= 16_000:
        peers.append(libsvm(task))
    peak_mb = 600 if name in ("covtype-binary", "mnist") else None
    score = DEFAULT_SCORES.get(name)
    yield Case("default", name, csvm(task), tuple(peers), score=score, peak_mb=peak_mb)
    if name in ("letter", "ijcnn1", "a9a", "w8a", "connect-4"):
        yield Case("default against RBF", name, csvm(), _tuned_peers(name), speedup=5)
    if speedup := SPEEDUPS_OVER_LIBLINEAR.get(name):
        yield Case("default against linear", name, csvm(), (liblinear(),), speedup=speedup)


def _scale_and_paper() -> Iterator[Case]:
    paper = csvm("--paper -k 128 --lambda 0.1 -c 10")
    yield Case("paper", "letter-tr", paper, (libsvm(),), speedup=1, score=91.7)
    scaling = command("csvm-scale train"), (command("svm-scale train"),)
    yield Case("scaling", "covtype-binary", *scaling, speedup=3)
    yield Case("scaling", "usps", *scaling)
    yield Case(
        "ten times the rows", "covtype-tenfold", csvm(), (csvm(),), "fit", "covtype-binary",
        speedup=1 / 15, memory_ratio=11,
    )  # fmt: skip


def _exact_kernels() -> Iterator[Case]:
    for name in TUNED_RBF:
        goals = {"score": 98.3} if name == "mnist" else {"peak_mb": 1000}
        exact = csvm(_rbf(name))
        yield Case("exact", name, exact, _tuned_peers(name), speedup=2, within=0.2, **goals)
    for name in ("letter", "ijcnn1", "a9a", "w8a"):
        local = csvm(f"{_rbf(name)} -k auto")
        yield Case("local kernels", name, local, (csvm(_rbf(name)),), speedup=0, within=0.3)
    local = csvm("-c 32 -g 32 -k auto")
    yield Case("local kernels", "covtype-binary", local, (liblinear(),), speedup=1 / 3, score=95.9)
    for name, options, expression in [
        ("satimage", "-t 0 -c 1", f"SVC(kernel='linear', {CACHE})"),
        ("usps", "-t 1 -g 0.03 -r 1", f"SVC(kernel='poly', gamma=0.03, coef0=1, {CACHE})"),
        ("satimage", "-t 3 -g 0.01", f"SVC(kernel='sigmoid', gamma=0.01, {CACHE})"),
        ("usps", "-s 1 -n 0.1 -g 0.03", f"NuSVC(nu=0.1, gamma=0.03, {CACHE})"),
        ("ijcnn1", "-s 2 -n 0.05 -g 0.5", None),
        ("friedman", "-s 3 -c 10 -g 0.5 -p 1", f"SVR(C=10, gamma=0.5, epsilon=1, {CACHE})"),
        ("abalone", "-s 3 -c 100 -g 1", f"SVR(C=100, gamma=1, {CACHE})"),
        ("abalone", "-s 4 -c 100 -g 1", f"NuSVR(C=100, gamma=1, {CACHE})"),
        ("mlbench-shuttle", "-c 100 -g 0.0001", f"SVC(C=100, gamma=0.0001, {CACHE})"),
        ("many-class", "-c 4 -g 0.05", None),
    ]:
        peers = (intelex(expression), libsvm(options)) if expression else (libsvm(options),)
        yield Case("exact", name, csvm(options), peers, within=0.2)
    many = "-s 0 -c 4 -g 0.05"
    for part in ("fit", "predict"):
        jobs = csvm(many), (libsvm(many),)
        yield Case("many classes", "thousand-class", *jobs, part, speedup=4, memory_ratio=2)
    for topic, flag in (("cross-validation", "-v 5"), ("probabilities", "-b 1")):
        for name in ("letter", "ijcnn1"):
            plain, folded = csvm(_rbf(name)), csvm(f"{_rbf(name)} {flag}")
            yield Case(topic, name, folded, (plain,), "fit", speedup=1 / 3)
        peer = libsvm(f"{_rbf('letter')} {flag}")
        yield Case(topic, "letter", csvm(f"{_rbf('letter')} {flag}"), (peer,))
        yield Case(topic, "letter", csvm(flag), (peer,))
    for name in ("letter", "ijcnn1"):
        for ours in (csvm(), csvm(_rbf(name))):
            yield Case("prediction", name, ours, (libsvm(_rbf(name)),), "predict")
    for name in ("covtype-binary", "20news-tfidf"):
        yield Case("prediction", name, csvm("--liblinear"), (liblinear(),), "predict")


def _pipeline(step: str, C: float) -> tuple[Job]:
    return (sklearn(f"make_pipeline({step}, LinearSVC(C={C}))"),)


def _maps() -> Iterator[Case]:
    for name, C, gamma, score, ratio in (
        ("letter", 16, 1, 96.6, None),
        ("ijcnn1", 32, 0.5, 98.3, 0.5),
    ):
        ours = csvm(f"--map fourier -c {C} -g {gamma}")
        peer = _pipeline(f"RBFSampler(gamma={gamma}, n_components=2000, random_state=0)", C)
        yield Case("map", name, ours, peer, speedup=5, score=score, memory_ratio=ratio)
    ours = csvm("--map fourier --components 500 -g 0.03")
    yield Case("map", "a9a", ours, (libsvm("-g 0.03"),), speedup=10, score=84.9)
    poly = "-t 1 -d 2 -g 0.03125 -r 1"
    yield Case(
        "map", "a9a", csvm(f"{poly} --map powerset"), (libsvm(poly),), speedup=20, score=84.6
    )
    ours = csvm("-t 1 -d 2 -g 0.1 -r 1 --map powerset")
    peer = _pipeline("PolynomialFeatures(2)", 0.02)  # 2 gamma^2 weighs a pair of features.
    yield Case("map", "connect-4", ours, peer, speedup=5, score=82.0)
    ours, peer = csvm("--kernel chi2 --map additive"), _pipeline("AdditiveChi2Sampler()", 1)
    yield Case("map", "surf-bovw", ours, peer, score=68.5)
    ours, peer = (
        csvm("--kernel exp-chi2 --map auto -c 4"),
        sklearn("SVC(C=10, kernel=chi2_kernel)"),
    )
    yield Case("map", "surf-bovw", ours, (peer,), score=70.5)
    peer = _pipeline("Nystroem(gamma=0.03, n_components=1000, random_state=0)", 8)
    yield Case("map", "usps", csvm("--map nystroem --components 1000 -c 8 -g 0.03"), peer)
    for bits, within in ((18, 0.7), (28, 0.1)):
        ours = csvm(f"--hash-bits {bits}")
        yield Case(
            "hashing", "20news-binary", ours, (csvm(),), speedup=0, within=within, peak_mb=500
        )


def _linear() -> Iterator[Case]:
    for name in ("connect-4", "skin", "mnist", "covtype-binary", "sector", "20news-tfidf", "a9a"):
        yield Case("linear", name, csvm("--liblinear"), (multicore("-s 1"), liblinear()))
    for name, solver in [
        ("covtype-binary", 0), ("covtype-binary", 2), ("20news-tfidf", 0), ("20news-tfidf", 3),
        ("connect-4", 2), ("connect-4", 7), ("friedman", 11), ("friedman", 12), ("friedman", 13),
    ]:  # fmt: skip
        options = f"-s {solver}"
        peers = (liblinear(options), *([multicore(options)] if solver <= 3 else []))
        yield Case("linear", name, csvm(f"--liblinear {options}"), peers)
    for name in ("gaussian", "embeddings"):
        for options in ("-s 0", "-s 1", "-s 2", "-s 3"):
            peers = (liblinear(options), multicore(options))
            yield Case("linear", name, csvm(f"--liblinear {options}"), peers, speedup=2)
    for name in ("connect-4", "covtype-binary", "mnist", "20news-tfidf", "sector", "embeddings"):
        for options in ("-s 4", "-s 5", "-s 6"):
            yield Case("linear", name, csvm(f"--liblinear {options}"), (liblinear(options),))
    for options in ("-s 2 -v 5", "-s 2 -C"):
        ours = command(f"csvm-linear -q {options} train")
        yield Case("linear", "a9a", ours, (command(f"liblinear-train -q {options} train"),))


def _tuning() -> Iterator[Case]:
    for name, score in TUNED_RBF_SCORES.items():
        peers, speedup = (), None
        if name == "satimage":
            peers, speedup = (SVM_EASY,), 30
        elif name in ("letter", "ijcnn1", "a9a"):
            peers, speedup = (libsvm(),), 1 / 3
        yield Case("tuning", name, csvm("--tune"), peers, speedup=speedup, score=score - 0.3)
    yield Case("tuning", "covtype-binary", csvm("--tune"), score=97.0)


def _tables() -> Iterator[Case]:
    ours, peer = csvm("--label churn --id account"), lightgbm("churn", "account")
    yield Case("tables", "churn-csv", ours, (peer,), speedup=1)
    for name in ("churn-csv", "letter"):
        yield Case("serving", name, probe("csvm", "serve"), part="step", seconds=1e-3)


def _python() -> Iterator[Case]:
    kernel_sets = ("letter", "ijcnn1", "a9a", "mnist", "sklearn-digits", "tall", "wide-dense")
    pairs = [(name, api(), (_intelex_rbf(name),)) for name in (*kernel_sets, "imbalanced")]
    pairs.append(("many-class", api(), (_intelex_rbf("many-class"),)))
    pairs.append(("cadata", api("ClusteredSVR()"), (_intelex_rbf("cadata", True),)))
    for name in ("letter", "ijcnn1", "usps"):
        ours = api("ClusteredSVC(C={}, gamma={})".format(*TUNED_RBF[name]))
        pairs.append((name, ours, (_intelex_rbf(name),)))
    for name in ("20news-tfidf", "wide-sparse"):
        pairs.append((name, api(), (multicore("-s 1"), sklearn("LinearSVC()"))))
    for name in ("20news-tfidf", "covtype-binary"):
        pairs.append((name, api("ClusteredSVC(liblinear=True)"), (multicore("-s 1"),)))
    for name, ours, peers in pairs:
        for part in ("fit", "predict"):
            yield Case("python", name, ours, peers, part, speedup=2)


def _port() -> Iterator[Case]:
    for name in ("letter", "ijcnn1", "a9a", "w8a"):
        for peer, speedup in ((intelex, 3), (sklearn, 10)):
            for part in ("fit", "predict"):
                topic, peers = f"port against {peer.__name__}", (peer("SVC()"),)
                yield Case(topic, name, port("SVC()"), peers, part, speedup=speedup, within=0.1)


def _cores() -> Iterator[Case]:
    for name, options, part, speedup in [
        ("mnist", "", "fit", 1.6),
        ("connect-4", "", "fit", 1.6),
        ("letter", _rbf("letter"), "fit", 1.6),
        ("letter", "-v 5", "fit", 1.6),
        ("ijcnn1", _rbf("ijcnn1"), "predict", 1.6),
        ("ijcnn1", _rbf("ijcnn1"), "fit", 0),
        ("covtype-binary", "", "fit", 0),
    ]:
        yield Case(
            "cores", name, csvm(options), (csvm_on_one_core(options),), part, speedup=speedup
        )
    for name, options, part in [  # Start-up is on one core, and much of a short command.
        ("letter", "", "fit"),
        ("letter", "", "predict"),
        ("mnist", "", "fit"),
        ("letter", "C=16, gamma=4", "fit"),
        ("ijcnn1", "C=32, gamma=2", "predict"),
    ]:
        alone = api(f"ClusteredSVC({options and f'{options}, '}jobs=1)")
        yield Case("cores", name, api(f"ClusteredSVC({options})"), (alone,), part, speedup=1.6)


def _steps(datasets: dict[str, Dataset]) -> Iterator[Case]:
    def against(tool: str, step: str) -> tuple[Job, tuple[Job], str]:
        return probe("csvm", step), (probe(tool, f"peer_{step}"),), "step"

    for name in ("mnist", "covtype-binary", "long-digits"):
        if name in datasets:
            at_400_mb_a_second = datasets[name].size / 400e6
            yield Case(
                "reading", name, *against("scikit-learn", "read"), seconds=at_400_mb_a_second
            )
    yield Case("one row", "letter", *against("scikit-learn", "one_row"), speedup=2, seconds=100e-6)
    yield Case("200 rows", "sklearn-digits", *against("scikit-learn", "small_fit"), speedup=1)
    yield Case("model loading", "letter", *against("scikit-learn", "load"), speedup=0)
    for name in ("letter", "usps"):
        for step in ("kernel_block", "fourier"):
            product = probe("NumPy", "matrix_product")
            yield Case("rate", name, probe("csvm", step), (product,), "step", speedup=0.5)
