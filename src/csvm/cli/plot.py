"""csvm-plot."""

import io
import os

import click
lazy import matplotlib
lazy from matplotlib.figure import Figure

from csvm.base.errors import CsvmError
from csvm.base.extras import require_extra
from csvm.base.parallel import using_cores
from csvm.cli.help import Command, Guide
from csvm.cli.progress import progress_bars
from csvm.cli.running import SETTINGS, run, version_option
from csvm.cli.tabular.reading import LOOKING_ROOM, NewRows
from csvm.files.model_file import read_model
from csvm.files.streams import check_inputs, check_outputs, writing
from csvm.model.model import Model
lazy from csvm.api.explaining.columns import columns_of
lazy from csvm.api.explaining.page import report_page
lazy from csvm.cli.contents import class_names
lazy from csvm.cli.plotting.draw_model import draw_model
lazy from csvm.cli.plotting.draw_trials import draw_trials, read_trials

# Each format, and the metadata to drop so that the same input gives the same bytes.
_FORMATS: dict[str, dict[str, None]] = {
    "png": {"Software": None},
    "svg": {"Date": None},
    "pdf": {"CreationDate": None},
}
_GUIDE = Guide(
    groups={"The picture": "--report --trials --title", "Tables": "--label"},
    examples={
        "Draw a model over its test rows.": "csvm-plot letter.model letter.test letter.png",
        "One page on how well it does.": "csvm-plot --report churn.model held-out.csv report.pdf",
        "Draw a search.": "csvm-plot --trials trials.csv trials.svg",
    },
)


@click.command(cls=Command, guide=_GUIDE, context_settings=SETTINGS, no_args_is_help=True)
@click.option(
    "--report",
    is_flag=True,
    help="Draw one page on how well the model does, and what it relies on.",
)
@click.option("--trials", metavar="FILE", help="Draw the search that csvm-train --trials recorded.")
@click.option(
    "--label", metavar="NAME", help="A table's column of labels. Default: as in training."
)
@click.option("--title", help="The heading. Default: the options, or words for a report.")
@version_option
@click.argument("inputs", nargs=-1, metavar="[MODEL_FILE DATA_FILE]")
@click.argument("picture")
def command(
    inputs: tuple[str, ...],
    picture: str,
    report: bool,
    trials: str | None,
    title: str | None,
    label: str | None,
) -> None:
    """Draw a model's decision regions, with a data file's rows and the clusters' centres.

    PICTURE ends in .png, .svg or .pdf. With --trials it is the only argument.
    """
    if len(inputs) != (0 if trials else 2):
        raise click.UsageError("Give MODEL_FILE DATA_FILE PICTURE, or --trials FILE PICTURE.")
    if report and trials:
        raise CsvmError("--report and --trials are different pictures. Give one.")
    kind = os.path.splitext(picture)[1][1:].lower()
    if kind not in _FORMATS:
        raise CsvmError(f"can't tell how to draw {picture}. End its name in .png, .svg or .pdf.")
    check_outputs([picture], [*inputs, trials])
    check_inputs([*inputs, trials])
    require_extra("plot", "matplotlib", "csvm-plot")

    with using_cores(None), progress_bars(quiet=False):
        if trials:
            figure = draw_trials(read_trials(trials), title)
        else:
            model = read_model(inputs[0])
            source = NewRows(inputs[1], model, label, id_column="", room=LOOKING_ROOM)
            figure = _of_model(model, source, report, title)
    drawn = io.BytesIO()
    with matplotlib.rc_context({"svg.hashsalt": "csvm"}):
        figure.savefig(drawn, format=kind, dpi=130, metadata=_FORMATS[kind])
    with writing(picture) as stream:
        stream.write(drawn.getvalue())


def _of_model(model: Model, source: NewRows, report: bool, title: str | None) -> Figure:
    sample = source.sample(per_row=model.outputs * report)
    table = sample.table()
    if not report:
        return draw_model(model, table, title, source.class_names(), sample.seen)
    columns, names = columns_of(model, table.rows), source.class_names() or class_names(model)
    with table.naming_lines():
        return report_page(model, table.rows, table.labels, columns, names, title, sample.seen)


def main() -> None:
    run(command)
