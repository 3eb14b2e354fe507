"""Write public data sets that no default was developed on: `python -m benchmarks.packaged FOLDER`.

They come from Debian's r-cran-aer, r-cran-kernlab and r-cran-modeldata. docs/benchmarks.md credits
their makers.
"""

import lzma
import sys
import warnings
from pathlib import Path

lazy import pandas as pd
lazy import rdata

from benchmarks.extra import write_split, write_table

LIBRARY = "usr/lib/R/site-library"
SETS = {  # The package, its name for the set, the target, and columns that are no features.
    "ames-r": ("modeldata", "ames", "Sale_Price", []),
    "cells": ("modeldata", "cells", "class", ["case"]),
    "concrete-r": ("modeldata", "concrete", "compressive_strength", []),
    "cps1988-r": ("AER", "CPS1988", "wage", []),
    "fertility": ("AER", "Fertility", "morekids", []),
    "hpc": ("modeldata", "hpc_data", "class", []),
    "mlc-churn-csv": ("modeldata", "mlc_churn", "churn", []),
    "spam": ("kernlab", "spam", "type", []),
}


def read_frame(folder, name):
    """From a file of its own, or else from the package's database of LZMA streams."""
    if (folder / f"{name}.rda").exists():
        return rdata.read_rda(folder / f"{name}.rda")[name]
    start, length = rdata.read_rds(folder / "Rdata.rdx")["variables"][name]
    stream = (folder / "Rdata.rdb").read_bytes()[start + 5 : start + length]  # After size and type.
    unpack = lzma.LZMADecompressor(lzma.FORMAT_RAW, filters=[{"id": lzma.FILTER_LZMA2}]).decompress
    return rdata.conversion.convert(rdata.parser.parse_data(unpack(stream), extension=".rds"))


def write(frame, target, stem):
    if stem.name.endswith("-csv"):  # With an id, named as the generated table's is.
        write_table(frame.sample(frac=1, random_state=0).reset_index(names="account"), stem)
        return
    targets = frame.pop(target)
    if targets.dtype == "category":
        targets = targets.cat.codes + 1
    write_split(pd.get_dummies(frame).astype(float).to_numpy(), targets.to_numpy(), stem)


def main(folder):
    Path(folder).mkdir(parents=True, exist_ok=True)
    warnings.filterwarnings("ignore", module="rdata")  # It reads a tibble as a plain frame.
    for stem, (package, name, target, unused) in SETS.items():
        if Path(folder, f"{stem}.test").exists():
            continue
        # `make bench` unpacks the packages inside the virtual environment.
        homes = [Path(root, LIBRARY, package, "data") for root in (sys.prefix, "/")]
        if home := next(filter(Path.is_dir, homes), None):
            write(read_frame(home, name).drop(columns=unused), target, Path(folder, stem))
        else:
            print(f"Skipping {stem}: r-cran-{package.lower()} is not installed.")


if __name__ == "__main__":
    main(*sys.argv[1:])
