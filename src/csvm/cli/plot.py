"""csvm-plot."""

import io
import os

import click

from csvm.base.errors import CsvmError
from csvm.base.extras import require_extra
from csvm.base.parallel import using_cores
from csvm.cli.help import Command, Guide
from csvm.cli.progress import progress_bars
from csvm.cli.running import SETTINGS, run, version_option
from csvm.cli.tabular.reading import NewRows
from csvm.files.model_file import read_model
from csvm.files.streams import check_outputs, writing

# Each format, and the metadata to drop so that the same input gives the same bytes.
_FORMATS: dict[str, dict[str, None]] = {
    "png": {"Software": None},
    "svg": {"Date": None},
    "pdf": {"CreationDate": None},
}
_GUIDE = Guide(
    groups={"The picture": "--trials --title", "Tables": "--label"},
    examples={
        "Draw a model over its test rows.": "csvm-plot letter.model letter.test letter.png",
        "Draw a search.": "csvm-plot --trials trials.csv trials.svg",
    },
)


@click.command(cls=Command, guide=_GUIDE, context_settings=SETTINGS, no_args_is_help=True)
@click.option("--trials", metavar="FILE", help="Draw the search that csvm-train --trials recorded.")
@click.option(
    "--label", metavar="NAME", help="A table's column of labels. Default: as in training."
)
@click.option("--title", help="The heading. Default: the model's or best trial's options.")
@version_option
@click.argument("inputs", nargs=-1, metavar="[MODEL_FILE DATA_FILE]")
@click.argument("picture")
def command(
    inputs: tuple[str, ...], picture: str, trials: str | None, title: str | None, label: str | None
) -> None:
    """Draw a model's decision regions, with a data file's rows and the clusters' centres.

    PICTURE ends in .png, .svg or .pdf. With --trials it is the only argument.
    """
    if len(inputs) != (0 if trials else 2):
        raise click.UsageError("Give MODEL_FILE DATA_FILE PICTURE, or --trials FILE PICTURE.")
    kind = os.path.splitext(picture)[1][1:].lower()
    if kind not in _FORMATS:
        raise CsvmError(f"can't tell how to draw {picture}. End its name in .png, .svg or .pdf.")
    check_outputs([picture], [*inputs, trials])
    require_extra("plot", "matplotlib", "csvm-plot")
    import matplotlib

    with using_cores(None), progress_bars(quiet=False):
        if trials:
            from csvm.cli.plotting.draw_trials import draw_trials, read_trials

            figure = draw_trials(read_trials(trials), title)
        else:
            from csvm.cli.plotting.draw_model import draw_model

            model = read_model(inputs[0])
            source = NewRows(inputs[1], model, label, id_column="")
            figure = draw_model(model, source.whole(), title, source.class_names())
    drawn = io.BytesIO()
    with matplotlib.rc_context({"svg.hashsalt": "csvm"}):
        figure.savefig(drawn, format=kind, dpi=130, metadata=_FORMATS[kind])
    with writing(picture) as stream:
        stream.write(drawn.getvalue())


def main() -> None:
    run(command)
