"""Write letter.train and letter.test beside this script, from mlbench's LetterRecognition.rda."""

import sys
from pathlib import Path

import rdata

TRAINING_ROWS = 15_000

frame = rdata.read_rda(sys.argv[1], default_encoding="ascii")["LetterRecognition"]
lines = []
for letter, *features in frame.itertuples(index=False):
    entries = [f"{index}:{value:g}" for index, value in enumerate(features, 1) if value]
    lines.append(" ".join([str(ord(letter) - ord("A") + 1), *entries]) + "\n")
Path(__file__).with_name("letter.train").write_text("".join(lines[:TRAINING_ROWS]))
Path(__file__).with_name("letter.test").write_text("".join(lines[TRAINING_ROWS:]))
