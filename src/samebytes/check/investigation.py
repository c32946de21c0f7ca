"""A whole check: the triage of causes, then the search for the pass, the place and a small
input."""

import os
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from pathlib import Path

from samebytes.check.blame.baseline import Finding
from samebytes.check.blame.triage import Triage, run_triage
from samebytes.check.causes.catalogue import factors_named
from samebytes.check.causes.variation import Variation, parse_variation
from samebytes.check.command import Argument, Command, InconclusiveError, Options, portable
from samebytes.check.locate import reduction
from samebytes.check.locate.earlier_places import EarlierPlaces
from samebytes.check.locate.first_pass import FRONT_END, first_diverging_pass
from samebytes.check.locate.places import guilty_places, lacks_loop
from samebytes.check.locate.symbolizer import how_to_name
from samebytes.check.report import verdicts
from samebytes.check.report.check_report import NO_DIFFERENCE, CheckReport
from samebytes.check.report.coverage import what_was_not_reached, what_was_provoked
from samebytes.check.report.versions import versions_of
from samebytes.check.runs.process import probe_capabilities
from samebytes.check.runs.runner import Progress, Runner, runner_for
from samebytes.check.runs.worker import in_worker, silently
from samebytes.check.system.trees import free_path
from samebytes.errors import InputError


def check(
    command: Command | Sequence[Argument],
    *,
    locate: bool = True,
    progress: Progress = silently,
    runs: int | None = None,
    hold: Iterable[str] = (),
    jobs: int | None = None,
    reduce: Argument | None = None,
    keep: Argument | None = None,
) -> CheckReport:
    """Look for a way to change the result of `command`. With `locate`, go on to find where.

    A clean verdict takes `runs`, at most `jobs` at a time. The causes in `hold` are accepted. After
    a difference, the input `reduce` is shrunk, and the two results are saved in the folder `keep`.
    """
    command = portable(command)
    if reduce is not None:
        reduce = os.path.abspath(Path(command.cwd, reduce))
        reduction.require_reducible(command, Path(reduce))
    options = Options(locate, runs, factors_named(hold), jobs, reduce, folder_to_keep_in(keep))
    return check_with(command, options, progress)


def check_with(
    command: Command, options: Options, progress: Progress, cancel: int | None = None
) -> CheckReport:
    """`command` is `portable`. `cancel` is as for `in_worker`."""
    job = partial(_with_runner, partial(_check, options), options)
    return in_worker(job, command, progress, cancel=cancel)


def replay(
    command: Command,
    first: str,
    second: str,
    progress: Progress = silently,
    keep: Argument | None = None,
) -> CheckReport:
    """Repeat two runs, named as in a report's replay command."""
    options = Options(keep=folder_to_keep_in(keep))
    task = partial(_replay, parse_variation(first), parse_variation(second), options)
    return in_worker(partial(_with_runner, task, options), portable(command), progress)


def folder_to_keep_in(keep: Argument | None) -> str | None:
    if keep is None:
        return None
    nearest = next(each for each in [Path(keep), *Path(keep).absolute().parents] if each.exists())
    if not (nearest.is_dir() and os.access(nearest, os.W_OK)):
        raise InputError("cannot keep results there: it is no folder to write in", str(nearest))
    return os.fspath(keep)


def _with_runner(
    task: Callable[[Runner], CheckReport],
    options: Options,
    command: Command,
    progress: Progress,
    notes: list[str],
) -> CheckReport:
    with runner_for(command, options, progress, notes) as runner:
        report = task(runner)
    report.notes += notes
    return report


def _check(options: Options, runner: Runner) -> CheckReport:
    capabilities = probe_capabilities()
    triage = run_triage(runner, options, capabilities)
    report = verdicts.of_triage(runner, triage, options)
    report.notes += what_was_not_reached(triage, runner.history, capabilities)
    report.notes += what_was_provoked(triage, runner.history)
    try:
        if not triage.obstacle:
            _follow_up(runner, triage, options, report)
    except InconclusiveError as obstacle:
        report.notes.append(f"The search stopped: {obstacle}.")
    report.runs = len(runner.history)
    if report.verdict == NO_DIFFERENCE:
        report.summary = f"no difference in {report.runs} runs"
    return report


def _follow_up(runner: Runner, triage: Triage, options: Options, report: CheckReport) -> None:
    findings = [each for each in triage.findings if each is not triage.duration]
    if findings:
        report.versions = versions_of(runner.command, findings[0].first.programs)
    if findings and options.locate:
        _locate(runner, triage, findings[0], options, report)
    if runner.workspace.has_leftovers and not runner.history[-1].variation.is_plain:
        runner.activity = "leaving the files of a plain run"
        runner.run(triage.baseline.plain())
    if findings and options.reduce:
        _reduce(runner, findings[0], Path(options.reduce), options.keep, report)


def _replay(first: Variation, second: Variation, options: Options, runner: Runner) -> CheckReport:
    try:
        old, new = runner.run(first), runner.run(second)
    except InconclusiveError as obstacle:
        return CheckReport.inconclusive(str(obstacle), len(runner.history))
    return verdicts.of_replay(runner, old, new, options)


def _locate(
    runner: Runner, triage: Triage, finding: Finding, options: Options, report: CheckReport
) -> None:
    runner.activity = "looking for the first pass that differs"
    held = triage.held_run(runner.history)
    if divergence := first_diverging_pass(runner, held, finding.suspects()):
        report.first_pass = divergence.pass_name
        if divergence.pass_name is None:
            report.notes.append(
                "No pass's dump differs, so the fault is after the last, or in what they leave out."
            )
        if divergence.is_first_dump:
            report.notes.append(
                "That is the first pass to run, so the fault may also be before it."
            )
    runner.activity = "looking for the place"
    earlier = EarlierPlaces(options.earlier_places, runner.command.words[0], report.first_pass)
    report.places = guilty_places(
        runner, triage, earlier, report.first_pass not in (None, FRONT_END)
    )
    if lacks_loop(report.places):
        report.notes.append("No loop was found. Look for a table that has such objects as keys.")
    stripped = dict.fromkeys(each.stripped for each in report.places if each.stripped)
    report.notes += map(how_to_name, stripped)


def _reduce(
    runner: Runner, finding: Finding, file: Path, keep: str | None, report: CheckReport
) -> None:
    """A reversed order differs whatever the input, and a shuffled one only by luck."""
    suspects = sorted(finding.suspects(), key=lambda each: each.seed_of(finding.factor) != 1)
    is_beside = keep is None and os.access(file.parent, os.W_OK)
    folder = file.parent if is_beside else Path(keep or ".")
    result = free_path(folder / f"{file.stem}.reduced{file.suffix}")
    if reduction.reduce(runner, file, finding, suspects, result):
        report.reduced = str(result)
        sizes = f"{file.stat().st_size:,} to {result.stat().st_size:,}"
        report.notes.append(f"The input went from {sizes} bytes.")
        missing = reduction.missing_reducers(runner.command, file)
        if missing and result.stat().st_size >= file.stat().st_size:
            report.notes.append(f"Nothing could be cut. Install {missing}, and try again.")
    else:
        report.notes.append(f"A copy of {file.name} showed no difference, so it was not reduced.")
