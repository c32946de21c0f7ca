"""A whole check: the triage of causes, then the search for the pass, the place and a small
input."""

import os
import shlex
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from pathlib import Path

from samebytes.check.blame.baseline import Finding
from samebytes.check.blame.triage import Triage, Triageor
from samebytes.check.causes.catalogue import (
    HASH_SEED,
    HEAP,
    SORT_TIES,
    UNKNOWN,
    factors_named,
)
from samebytes.check.causes.variation import Variation, parse_variation
from samebytes.check.command import (
    DEFAULT_TIMEOUT,
    Argument,
    Command,
    InconclusiveError,
    Options,
    portable,
)
from samebytes.check.locate import reduction
from samebytes.check.locate.first_pass import FRONT_END, first_diverging_pass
from samebytes.check.locate.guilty_sites import Place, guilty_calls, guilty_set_iterations
from samebytes.check.report import diffs
from samebytes.check.report.check_report import DIFFERS, INCONCLUSIVE, NO_DIFFERENCE, CheckReport
from samebytes.check.report.coverage import what_was_not_reached, what_was_provoked, what_was_varied
from samebytes.check.runs.process import probe_capabilities
from samebytes.check.runs.result import STATUS, STDERR, STDOUT, differing_parts, is_blank
from samebytes.check.runs.runner import CompletedRun, Progress, Runner, runner_for
from samebytes.check.runs.worker import in_worker, silently
from samebytes.check.system.terminal import ending, printable
from samebytes.check.system.trees import free_path
from samebytes.errors import InputError

_DIFF_LINES = 15
_REPLAY_DIFF_LINES = 400
_SEEDS_TO_LOCATE_WITH = (1, 2, 3, 4, 5, 6)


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
    triage = Triageor(runner, options, capabilities).triage()
    if triage.findings:
        report = _difference(runner, triage, options)
    else:
        report = _no_difference(runner, triage, options)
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
    if findings and options.locate:
        _locate(runner, triage, findings[0], report)
    if runner.workspace.has_leftovers and not runner.history[-1].variation.is_plain:
        runner.activity = "leaving the files of a plain run"
        runner.run(triage.baseline.plain())
    if findings and options.reduce:
        _reduce(runner, findings[0], Path(options.reduce), options.keep, report)


def _replay(first: Variation, second: Variation, options: Options, runner: Runner) -> CheckReport:
    try:
        old, new = runner.run(first), runner.run(second)
    except InconclusiveError as obstacle:
        return CheckReport(INCONCLUSIVE, f"inconclusive: {obstacle}", len(runner.history))
    if old.result == new.result:
        return _proves_nothing(runner, new) or CheckReport(
            NO_DIFFERENCE, "no difference in 2 runs", 2
        )
    summary = f"differs: {', '.join(map(printable, differing_parts(old.result, new.result)))}"
    report = CheckReport(DIFFERS, summary, 2)
    _exhibit(runner, Finding(UNKNOWN, old, new), _REPLAY_DIFF_LINES, options, report)
    return report


def _proves_nothing(runner: Runner, run: CompletedRun) -> CheckReport | None:
    """Why it means nothing that the runs agree with `run`."""
    result, runs = run.result, len(runner.history)
    if result.failed:
        stderr = result.parts.get(STDERR, runner.slot.streams[STDERR])
        said = stderr.read_bytes().decode(errors="replace").strip().partition("\n")[0]
        summary = f"inconclusive: the command {ending(result.status)} every time"
        summary += f", saying: {printable(said)}" if said else ""
        report = CheckReport(INCONCLUSIVE, summary, runs)
        if runner.command.outputs:
            report.notes.append(
                "An --output is moved aside while it runs, so it cannot be an input."
            )
        return report
    if unwritten := runner.unwritten_outputs(result):
        return CheckReport(
            INCONCLUSIVE, f"inconclusive: the command never wrote {unwritten[0]}", runs
        )
    files = [name for name in result.parts if name not in (STDOUT, STDERR)]
    compared = files if runner.command.outputs else [*result.parts, STDERR]
    hidden = [name for name in compared if name in result.hidden]
    contents = (result.parts[name].read_bytes() for name in compared if name in result.parts)
    if hidden and all(map(is_blank, contents)):
        option = "--mask" if hidden[0] in result.parts else "--ignore-stderr"
        what = f"{option} hides all of {printable(hidden[0])}, which leaves nothing to compare"
        return CheckReport(INCONCLUSIVE, f"inconclusive: {what}", runs)
    return None


def _no_difference(runner: Runner, triage: Triage, options: Options) -> CheckReport:
    if triage.obstacle:
        return CheckReport(INCONCLUSIVE, f"inconclusive: {triage.obstacle}")
    held = triage.held_run(runner.history)
    if report := _proves_nothing(runner, held):
        return report
    report = CheckReport(NO_DIFFERENCE, "", varied=what_was_varied(runner.history, options.held))
    is_silent = not held.result.parts[STDOUT].stat().st_size
    if is_silent and not runner.command.outputs and not options.is_in_suite:
        report.notes.append(
            "Standard output was empty. If the command writes files, name them with --output."
        )
    return report


def _difference(runner: Runner, triage: Triage, options: Options) -> CheckReport:
    findings = triage.findings
    parts = [differing_parts(each.first.result, each.second.result) for each in findings]
    only_stderr = all(each == [STDERR] for each in parts)
    shown = next((i for i, each in enumerate(parts) if each != [STDERR]), 0)
    what = f"only {STDERR}" if only_stderr else ", ".join(map(printable, parts[shown][:5]))
    causes = [each.cause for each in findings]
    report = CheckReport(DIFFERS, f"differs: {what}", causes=list(dict.fromkeys(causes)))
    report.environment = [each.factor for each in findings if each.is_of_a_part]
    report.replay = _replay_command(runner.command, findings[shown], options)
    _exhibit(runner, findings[shown], _DIFF_LINES, options, report)
    if triage.duration:
        claim = "Only a printed duration differs" if len(findings) == 1 else "So does a duration"
        report.notes.append(f"{claim}. To accept that, use --hold time, or --mask for its line.")
    elif only_stderr:
        report.notes.append("If that is just a log, use --ignore-stderr, or --mask for some lines.")
    if runner.stdin.size:
        report.notes.append("Give the replay the same standard input.")
    if triage.obstacle:
        report.notes.append(f"Not every cause was tried: {triage.obstacle}.")
    return report


def _exhibit(
    runner: Runner, finding: Finding, lines: int, options: Options, report: CheckReport
) -> None:
    old, new = finding.first.result, finding.second.result
    report.diff = diffs.short_diff(old, new, lines, runner.command.words[0])
    if options.keep is not None:
        report.kept = [*map(str, diffs.keep(old, new, runner.stdin.spool, Path(options.keep)))]


def _replay_command(command: Command, finding: Finding, options: Options) -> str:
    first, second = finding.first, finding.second
    outputs = [os.fspath(each) for each in command.outputs]
    if options.is_in_suite:
        differing = differing_parts(first.result, second.result)
        outputs += [each for each in differing if each not in (STATUS, STDOUT, STDERR)]
    words = ["samebytes", "check", "--replay", f"{first.variation},{second.variation}"]
    words += [f"--output={each}" for each in outputs]
    words += [f"--mask={each}" for each in command.masks]
    words += ["--ignore-stderr"] * command.ignore_stderr
    words += [f"--timeout={command.timeout:g}"] * (command.timeout != DEFAULT_TIMEOUT)
    return shlex.join([*words, "--", *command.words])


def _locate(runner: Runner, triage: Triage, finding: Finding, report: CheckReport) -> None:
    runner.activity = "looking for the first pass that differs"
    held = triage.held_run(runner.history)
    if divergence := first_diverging_pass(runner, held, _suspects(finding)):
        report.first_pass = divergence.pass_name
        if divergence.pass_name is None:
            report.notes.append(
                "No pass's dump differs, so the fault is after the last, or in what they leave out."
            )
        if divergence.is_first_dump:
            report.notes.append(
                "That is the first pass to run, so the fault may also be before it."
            )
        if HEAP in report.causes and divergence.is_in_python and report.first_pass != FRONT_END:
            report.notes.append(
                "No line is named: whatever Python does before that pass moves its objects, "
                "as a hash seed does, and so could seem guilty."
            )
            return
    runner.activity = "looking for the place"
    report.places = _places(runner, triage)


def _places(runner: Runner, triage: Triage) -> list[Place]:
    findings = {finding.factor: finding for finding in triage.findings}
    places = []
    if HASH_SEED in findings or HEAP in findings:
        places = guilty_set_iterations(runner, triage.baseline)
    # In a Python program the stack of an allocation shows only the interpreter.
    if HEAP in findings and not places and findings[HEAP].first.tally.allocations:
        heaps = [each.only([HEAP]) for each in _suspects(findings[HEAP])]
        suspects = [each for each in heaps if each.seed_of(HEAP)]
        places = guilty_calls(runner, suspects, "the address of an object allocated in")
    if SORT_TIES in findings:
        suspects = [findings[SORT_TIES].second.variation.only([SORT_TIES])]
        places += guilty_calls(runner, suspects, "the qsort call in")
    return places


def _suspects(finding: Finding) -> list[Variation]:
    """The variation that differed, then others of its factor."""
    guilty = finding.second.variation
    if finding.factor == UNKNOWN:
        return [guilty] * len(_SEEDS_TO_LOCATE_WITH)
    others = [guilty.only([]).varying({finding.factor: seed}) for seed in _SEEDS_TO_LOCATE_WITH]
    return list(dict.fromkeys([guilty, *others]))


def _reduce(
    runner: Runner, finding: Finding, file: Path, keep: str | None, report: CheckReport
) -> None:
    """A reversed order differs whatever the input, and a shuffled one only by luck."""
    suspects = sorted(_suspects(finding), key=lambda each: each.seed_of(finding.factor) != 1)
    is_beside = keep is None and os.access(file.parent, os.W_OK)
    folder = file.parent if is_beside else Path(keep or ".")
    result = free_path(folder / f"{file.stem}.reduced{file.suffix}")
    if reduction.reduce(runner, file, finding, suspects, result):
        report.reduced = str(result)
        sizes = f"{file.stat().st_size:,} to {result.stat().st_size:,}"
        report.notes.append(f"The input went from {sizes} bytes.")
    else:
        report.notes.append(f"A copy of {file.name} showed no difference, so it was not reduced.")
