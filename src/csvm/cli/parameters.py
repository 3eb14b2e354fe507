"""The declared options as click parameters."""

from contextlib import suppress
from typing import Any

import click

from csvm.base.errors import CsvmError
from csvm.learn.options import DECLARED, FLAG, LIBSVM_KERNELS, SIZE, Values, flag_of

WEIGHT_FLAG = "-wLABEL"


class Checked(click.ParamType):
    """Takes one of some values. `name` is a declared option's, or else a flag."""

    def __init__(self, name: str, values: Values) -> None:
        self.name, self.values = name, values

    def get_metavar(self, param: click.Parameter, ctx: click.Context) -> str:
        if self.values.number is None:
            return f"[{'|'.join(self.values.words)}]"
        return {int: "N", float: "X"}.get(
            self.values.number, "SIZE" if self.values is SIZE else "ADDRESS"
        )

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        text = value
        if self.name == "kernel" and text in ("0", "1", "2", "3", "4"):
            return LIBSVM_KERNELS[int(text)]
        if self.values.number in (int, float) and "_" not in text:
            with suppress(ValueError, OverflowError):
                value = float(text)
                if self.values.number is int and value == int(value):  # Scripts write 3.0 for 3.
                    value = int(text) if text.isdecimal() else int(value)
        if not self.values.accepts(value):
            source = (flag_of(self.name) if self.name in DECLARED else self.name) + (
                f", or else {param.envvar}," if param and param.envvar else ""
            )
            raise CsvmError(f"{source} must be {self.values.wording}, not {text}.")
        return value


def declared_option(name: str, help: str | None = None) -> click.Option:
    flags, values, declared_help, *_ = DECLARED[name]
    option = click.Option(
        [*flags, name.lower()],
        help=help or declared_help,
        is_flag=values is FLAG or None,  # To click, False makes the value optional.
        type=None if values is FLAG else Checked(name, values),
        multiple=name == "metric",
        envvar="CSVM_JOBS" if name == "jobs" else None,
    )
    option.name = name  # click would lower the case of C.
    return option


def weight_option() -> click.Option:
    return click.Option(
        [WEIGHT_FLAG, "class_weight"],
        type=(str, float),
        multiple=True,
        metavar="X",
        help="Multiply the cost of a class by X, as in -w1 5, -w-1 0.5 or -wyes 3.",
    )


def split_weight_flags(command: click.Command, arguments: list[str]) -> list[str]:
    """Rewrite -w1 5, whose label is part of the flag, as an option with two values."""
    valued = {
        flag
        for parameter in command.params
        if isinstance(parameter, click.Option) and not parameter.is_flag
        for flag in parameter.opts
    }
    rewritten: list[str] = []
    words = iter(arguments)
    for word in words:
        if word == "--":
            rewritten += [word, *words]
        elif word.startswith("-w"):
            rewritten += [WEIGHT_FLAG, word[2:] or "0"]
        else:
            rewritten.append(word)
            if word in valued and (value := next(words, None)) is not None:
                rewritten.append(value)
    return rewritten
