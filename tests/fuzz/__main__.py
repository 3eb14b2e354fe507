"""Feed mutated files to csvm's readers. Each must end in a result or a one-line refusal.

Run it with CSVM_LOOPS=python too: interpreted loops check the indices that compiled ones trust.
"""

import argparse
import faulthandler
import os
import random
import re
import resource
import shutil
import subprocess
import sys
import tempfile
import traceback
from collections import Counter
from pathlib import Path

import csvm.cli  # Sets up BLAS as for a command, before NumPy loads.
from csvm.base.errors import CsvmError
from csvm.files import data
from csvm.files.model_file import PICKLE_START
from csvm.tables.readers import delimited
from tests.fuzz.models import mutate_model
from tests.fuzz.seeds import run_command
from tests.fuzz.text import mutate_bytes

HANG_SECONDS, MEMORY_BYTES = 60, 4 << 30


class Fuzzer:
    """Each target mutates a seed into the folder `work`, and has csvm read it."""

    def __init__(self, seeds: Path, work: Path) -> None:
        self.seeds, self.work = seeds, work
        models = {path: path.read_bytes() for path in sorted(seeds.glob("*.model"))}
        self.pickled = {path: one for path, one in models.items() if one.startswith(PICKLE_START)}
        self.text_models = [path for path in models if path not in self.pickled]
        self.change = ""

    def save(self, seed: Path, content: bytes, change: str = "bytes") -> str:
        self.change = f"{seed.name}: {change}"
        (self.work / "round" / seed.name).write_bytes(content)
        return str(self.work / "round" / seed.name)

    def mutated(self, seed: Path, rng: random.Random) -> str:
        return self.save(seed, mutate_bytes(seed.read_bytes(), rng))

    def data(self, rng: random.Random) -> None:
        path = self.mutated(self.seeds / f"seed.svm{rng.choice(['', '', '', '.gz', '.xz'])}", rng)
        usual = data.BLOCK_BYTES, data.PIECE_BYTES
        data.BLOCK_BYTES, data.PIECE_BYTES = rng.randint(1, 200), rng.randint(1, 100)
        try:
            table = data.read_table(path, labelled=rng.random() < 0.9)
        finally:
            data.BLOCK_BYTES, data.PIECE_BYTES = usual
        table.rows.check()
        self.predict(rng.choice(list(self.pickled)), rng, test=path)

    def table(self, rng: random.Random) -> None:
        path = self.mutated(self.seeds / "table.test", rng)
        delimited.LEAST_FOR_ARROW = rng.choice([0, 1 << 20])
        if rng.random() < 0.5:
            run_command("info", ["--label", "churn", path])
        else:
            run_command("predict", [path, str(self.seeds / "table.model"), os.devnull])

    def weights(self, rng: random.Random) -> None:
        take = data.WeightFile(self.mutated(self.seeds / "seed.weights", rng))
        weights, _ = take(5), take(0)
        assert len(weights) == 5 and all(0 <= weight < float("inf") for weight in weights)

    def ranges(self, rng: random.Random) -> None:
        path, out = self.mutated(self.seeds / "seed.range", rng), str(self.work / "round" / "out")
        run_command("scale", ["-r", path, "-o", out, str(self.seeds / "targets")])
        data.read_table(out)

    def text_model(self, rng: random.Random) -> None:
        seed = rng.choice(self.text_models)
        self.predict(seed, rng, model=self.mutated(seed, rng))

    def model_bytes(self, rng: random.Random) -> None:
        seed = rng.choice(list(self.pickled))
        self.predict(seed, rng, model=self.mutated(seed, rng))

    def model_structure(self, rng: random.Random) -> None:
        (seed, content), (_, donor) = rng.choices(list(self.pickled.items()), k=2)
        path = self.save(seed, *mutate_model(content, donor, rng))
        run_command("info", [path])
        self.predict(seed, rng, model=path)
        csvm.load_model(path)

    def predict(self, seed: Path, rng: random.Random, model: str = "", test: str = "") -> None:
        out = self.work / "round" / "out"
        options = rng.choice([[], [], ["--decision-values"], ["-b", "1"]])
        files = [test or seed.with_suffix(".test"), model or seed, out]
        run_command("predict", [*options, *map(str, files)])
        assert not re.search("nan|inf", out.read_text()), "the output is not finite"


# Structure gets the most rounds: nothing else reaches the loops with a hostile model.
TARGETS = {
    "data": 1,
    "table": 2,
    "weights": 1,
    "ranges": 1,
    "text_model": 2,
    "model_bytes": 1,
    "model_structure": 5,
}


def fuzz(fuzzer: Fuzzer, rounds: int, seed: int) -> int:
    """The number of distinct failures. The first input that showed each is kept."""
    failures: set[tuple] = set()
    for target, share in TARGETS.items():
        outcomes = Counter(read=0, refused=0, failed=0)
        for number in range(rounds * share):
            shutil.rmtree(fuzzer.work / "round", ignore_errors=True)
            (fuzzer.work / "round").mkdir()
            faulthandler.dump_traceback_later(HANG_SECONDS, exit=True)
            try:
                try:
                    getattr(fuzzer, target)(random.Random(f"{seed} {target} {number}"))
                    outcomes["read"] += 1
                except CsvmError as refusal:
                    assert str(refusal).isprintable(), "the refusal is not one printable line"
                    outcomes["refused"] += 1
            except Exception as error:
                outcomes["failed"] += 1
                place = traceback.extract_tb(error.__traceback__)[-1]
                if (kind := (type(error), place.filename, place.lineno)) not in failures:
                    failures.add(kind)
                    kept = (fuzzer.work / "round").rename(fuzzer.work / f"{target}-{number}")
                    print(f"FAILED on {kept}, from {fuzzer.change}")
                    traceback.print_exception(error, limit=-3, file=sys.stdout)
        print(f"{target}:", ", ".join(f"{count} {name}" for name, count in outcomes.items()))
    faulthandler.cancel_dump_traceback_later()
    return len(failures)


def main() -> None:
    parser = argparse.ArgumentParser("python -m tests.fuzz", description=__doc__)
    parser.add_argument("--rounds", type=int, default=200, help="the least inputs for each reader")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--seeds", type=Path, help="a folder that tests.fuzz.seeds has filled")
    arguments = parser.parse_args()
    work = Path(tempfile.mkdtemp(prefix="csvm-fuzz-"))
    print(f"After a crash or a hang, the input is in {work / 'round'}", flush=True)
    if arguments.seeds is None:  # Training is too slow to interpret.
        maker = [sys.executable, "-m", "tests.fuzz.seeds", work]
        subprocess.run(maker, env=os.environ | {"CSVM_LOOPS": ""}, check=True)
    os.environ["CSVM_JOBS"] = "1"
    faulthandler.enable()
    resource.setrlimit(resource.RLIMIT_AS, (MEMORY_BYTES, MEMORY_BYTES))
    if fuzz(Fuzzer(arguments.seeds or work, work), arguments.rounds, arguments.seed):
        sys.exit(1)
    shutil.rmtree(work)


main()
