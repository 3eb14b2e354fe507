"""Each command's --help: its options in groups, then examples."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import click

TABLE_FLAGS = "--label --id --ignore --categories"


@dataclass
class Guide:
    """Options go by any of their flags. One that no group lists is shown under "Other"."""

    groups: dict[str, str]
    examples: dict[str, str]  # What each line does, and the line.
    defaults: dict[str, str] = field(default_factory=dict)
    wording: dict[str, str] = field(default_factory=dict)  # In place of an option's own help.
    hides: Callable[[click.Parameter], bool] = lambda option: False


class Command(click.Command):
    def __init__(self, *arguments: Any, guide: Guide, **settings: Any) -> None:
        super().__init__(*arguments, **settings)
        self.guide = guide

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        left = [
            option
            for option in self.get_params(ctx)
            if isinstance(option, click.Option) and not self.guide.hides(option)
        ]
        by_flag = {flag: option for option in left for flag in option.opts}
        groups = {
            title: [by_flag[flag] for flag in flags.split()]
            for title, flags in self.guide.groups.items()
        }
        grouped = {option for options in groups.values() for option in options}
        groups["Other"] = [option for option in left if option not in grouped]
        for title, options in groups.items():
            with formatter.section(title):
                formatter.write_dl([self._entry(option, ctx) for option in options], col_max=22)

    def _entry(self, option: click.Option, ctx: click.Context) -> tuple[str, str]:
        flags, text = option.get_help_record(ctx) or ("", "")
        text = next(
            (self.guide.wording[flag] for flag in option.opts if flag in self.guide.wording), text
        )
        flags, bracket, words = flags.partition(" [")
        if bracket:  # A long list of words reads better in the text.
            flags, text = f"{flags} NAME", f"{text} One of {words[:-1].replace('|', ', ')}."
        for flag in self.guide.defaults.keys() & option.opts:
            text += f" Default: {self.guide.defaults[flag]}."
        return flags, text

    def format_epilog(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Examples"):
            for purpose, line in self.guide.examples.items():
                formatter.write(f"  # {purpose}\n  {line}\n")
