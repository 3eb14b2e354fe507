"""What -v prints and writes."""

from contextlib import ExitStack

from csvm.cli.output import results
from csvm.cli.output.answers import PlainAnswers, TableAnswers, separator_for
from csvm.cli.tabular.training import class_names
from csvm.files.streams import writing
from csvm.learn.large.intake import Intake
from csvm.learn.large.validation import out_of_fold
from csvm.learn.options import Options
from csvm.learn.selection.scoring import empty_tally
from csvm.model.predictions import Predictions
lazy from csvm.tables.fitting import Fitted


def validated(
    intake: Intake,
    options: Options,
    metrics: tuple[str, ...],
    report: bool,
    path: str | None,
    fitted: Fitted | None,
) -> list[str]:
    """Cross-validate, write the predictions to any `path`, and give the lines to print."""
    problem, names, answers = intake.problem, class_names(fitted), None
    tally, kind = empty_tally(problem), (problem.task, problem.labels)
    with ExitStack() as stack:
        for truth, held_out, ids in out_of_fold(intake, options, metrics):
            held_out.add_to(tally, truth)
            if path and not answers:
                answers = PlainAnswers(stream := stack.enter_context(writing(path)), *kind)
                if fitted:
                    answers = TableAnswers(
                        stream, *kind, names, fitted.encoding.id, separator_for(path)
                    )
            if answers:
                answers.write(Predictions(held_out.values, None, held_out.probabilities), ids)
        lines = [
            line for name in metrics or [None] for line in results.validation_lines(tally, name)
        ]
    return lines + (results.report_lines(tally, names) if report else [])
