"""Between the commands' flags and the estimators' parameters."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from numbers import Integral
from typing import Any

from csvm.base.errors import CsvmError, RowError
from csvm.base.parallel import usable_cores
from csvm.learn.options import DECLARED, FLAG, LIBSVM_KERNELS

_NAME_OF = {flag: name for name, declared in DECLARED.items() for flag in declared.flags}
_FLAG_AND_WORD = re.compile(r"(?<![\w-])(--?[A-Za-z][\w-]*)(?: (\w[\w-]*))?")
_KERNEL_OF = {str(number): name for number, name in enumerate(LIBSVM_KERNELS)}


def parameters_from(typed: str) -> dict[str, Any]:
    """The inverse of `command_line`. Models may come from anywhere, so odd words are skipped."""
    parameters: dict[str, Any] = {}
    words = typed.split()
    for flag, text in zip(words, [*words[1:], ""], strict=False):
        with suppress(ValueError, KeyError):
            if flag.startswith("-w"):
                weight = {float(flag[2:]): float(text)}
                parameters["class_weight"] = parameters.get("class_weight", {}) | weight
            elif (values := DECLARED[_NAME_OF[flag]].values) is FLAG:
                parameters[_NAME_OF[flag]] = True
            elif values.accepts(value := text if values.accepts(text) else _number(text)):
                parameters[_NAME_OF[flag]] = value
    return parameters


def _number(text: str) -> float:
    return int(text) if text.isdecimal() else float(text)


def jobs_from(jobs: Any) -> int | None:
    """The threads that `jobs`, or else CSVM_JOBS, asks for. As in joblib, -1 is every core."""
    if jobs is None and (text := os.environ.get("CSVM_JOBS")):
        jobs = int(text) if text.isdecimal() else 0
    if isinstance(jobs, Integral) and int(jobs) < 0:
        return max(usable_cores() + 1 + int(jobs), 1)
    if jobs is not None and not (values := DECLARED["jobs"].values).accepts(jobs):
        raise CsvmError(f"jobs, or else CSVM_JOBS, must be {values.wording}.")
    return jobs


@contextmanager
def naming_parameters() -> Iterator[None]:
    """Reword a refusal that names flags, so that -s 3 reads svm_type=3."""
    try:
        yield
    except RowError as error:
        raise RowError(error.row, _reworded(error.cause)) from None
    except CsvmError as error:
        raise CsvmError(_reworded(str(error))) from None


def _reworded(message: str) -> str:
    message = re.sub(r"For regression, use -s \d+", "For regression, use ClusteredSVR", message)
    return _FLAG_AND_WORD.sub(_as_parameter, message)


def _as_parameter(match: re.Match) -> str:
    flag, word = match.groups("")
    if flag not in _NAME_OF:
        return match[0]
    name = _NAME_OF[flag]
    values = DECLARED[name].values
    if name == "kernel":
        word = _KERNEL_OF.get(word, word)
    if word in values.words:
        return f"{name}={word!r}"
    if word.isdecimal() and values is not FLAG:
        return f"{name}={word}"
    return name + ("=True" if values is FLAG else "") + match[0].removeprefix(flag)
