"""Vowpal Wabbit, with its cache, on files in its own format: `wabbit.py PASSES`."""

import json
import sys
import time

from vowpalwabbit import Workspace

LOGISTIC = "--loss_function logistic -b 22 --holdout_off -c"


def run(line):
    Workspace(arg_list=[*line.split(), "--quiet"]).finish()


started = time.perf_counter()
run(f"-d train -f model {LOGISTIC} --passes {sys.argv[1]}")
fitted = time.perf_counter()
run("-d test -i model -t --binary -p out")
print(json.dumps({"fit": fitted - started, "predict": time.perf_counter() - fitted}))
