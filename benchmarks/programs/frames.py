"""Fit and predict the tables `train` and `test` through pandas: `frames.py TOOL`.

One process reads, fits and writes the predictions to `out`. It saves no model.
"""

import sys

import pandas as pd


def read(path, encode):
    frame = pd.read_csv(path, dtype={"account": str})
    ids, labels = frame.pop("account"), frame.pop("churn")
    return encode(frame), labels, ids


def for_lightgbm(frame):
    if "joined" in frame:
        frame["joined"] = (pd.to_datetime(frame["joined"]) - pd.Timestamp(0)).dt.days
    texts = frame.select_dtypes(exclude="number").columns
    return frame.astype(dict.fromkeys(texts, "category"))


def main(tool):
    if tool == "LightGBM":
        from lightgbm import LGBMClassifier

        model, encode = LGBMClassifier(verbose=-1), for_lightgbm
    else:
        from csvm import ClusteredSVC

        model, encode = ClusteredSVC(), lambda frame: frame
    model.fit(*read("train", encode)[:2])
    rows, _, ids = read("test", encode)
    pd.DataFrame({"account": ids, "prediction": model.predict(rows)}).to_csv("out", index=False)


if __name__ == "__main__":
    main(*sys.argv[1:])
