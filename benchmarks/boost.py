"""LightGBM through pandas, on the tables `train` and `test`: `boost.py LABEL ID`.

One process reads, fits and writes the predictions to `out`. It saves no model.
"""

import sys

import pandas as pd
from lightgbm import LGBMClassifier


def read(path, label, row_id):
    frame = pd.read_csv(path, dtype={row_id: str}, parse_dates=["joined"])
    ids, labels = frame.pop(row_id), frame.pop(label)
    frame["joined"] = (frame["joined"] - pd.Timestamp(0)).dt.days
    texts = frame.select_dtypes(exclude="number").columns
    return frame.astype(dict.fromkeys(texts, "category")), labels, ids


def main(label, row_id):
    rows, labels, _ = read("train", label, row_id)
    model = LGBMClassifier(verbose=-1).fit(rows, labels)
    rows, _, ids = read("test", label, row_id)
    pd.DataFrame({row_id: ids, "prediction": model.predict(rows)}).to_csv("out", index=False)


if __name__ == "__main__":
    main(*sys.argv[1:])
