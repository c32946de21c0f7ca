"""The verdict that a check's runs have earned, with what shows it."""

import os
import shlex
from pathlib import Path

from samebytes.check.blame.baseline import Finding
from samebytes.check.blame.triage import Triage
from samebytes.check.causes.catalogue import UNKNOWN
from samebytes.check.command import DEFAULT_TIMEOUT, Command, Options
from samebytes.check.report import diffs
from samebytes.check.report.check_report import DIFFERS, NO_DIFFERENCE, CheckReport
from samebytes.check.report.coverage import what_was_varied
from samebytes.check.runs.result import STATUS, STDERR, STDOUT, Result, differing_parts, is_blank
from samebytes.check.runs.runner import CompletedRun, Runner
from samebytes.check.system.terminal import ending, printable

_DIFF_LINES = 15
_REPLAY_DIFF_LINES = 400


def of_triage(runner: Runner, triage: Triage, options: Options) -> CheckReport:
    if triage.findings:
        return _difference(runner, triage, options)
    if triage.obstacle:
        return CheckReport.inconclusive(triage.obstacle)
    held = triage.held_run(runner.history).result
    return _proves_nothing(runner, held) or _no_difference(runner, held, options)


def of_replay(
    runner: Runner, old: CompletedRun, new: CompletedRun, options: Options
) -> CheckReport:
    if old.result == new.result:
        clean = CheckReport(NO_DIFFERENCE, "no difference in 2 runs", 2)
        return _proves_nothing(runner, new.result) or clean
    summary = f"differs: {', '.join(map(printable, differing_parts(old.result, new.result)))}"
    report = CheckReport(DIFFERS, summary, 2)
    _add_diff(runner, Finding(UNKNOWN, old, new), _REPLAY_DIFF_LINES, options, report)
    return report


def _proves_nothing(runner: Runner, result: Result) -> CheckReport | None:
    """Why it means nothing that every run had `result`."""
    runs = len(runner.history)
    if result.failed:
        report = CheckReport.inconclusive(_failure(runner, result), runs)
        if runner.command.outputs:
            report.notes.append(
                "An --output is moved aside while it runs, so it cannot be an input."
            )
        return report
    if unwritten := runner.unwritten_outputs(result):
        return CheckReport.inconclusive(f"the command never wrote {unwritten[0]}", runs)
    files = [name for name in result.parts if name not in (STDOUT, STDERR)]
    compared = files if runner.command.outputs else [*result.parts, STDERR]
    hidden = [name for name in compared if name in result.hidden]
    contents = (result.parts[name].read_bytes() for name in compared if name in result.parts)
    if hidden and all(map(is_blank, contents)):
        option = "--mask" if hidden[0] in result.parts else "--ignore-stderr"
        what = f"{option} hides all of {printable(hidden[0])}, which leaves nothing to compare"
        return CheckReport.inconclusive(what, runs)
    is_silent = not (files or result.parts[STDOUT].stat().st_size)
    if is_silent and (product := runner.workspace.named_product):
        option = printable(shlex.join(["--output", product]))
        what = f"the command printed nothing, and its file was not compared; add {option}"
        return CheckReport.inconclusive(what, runs)
    return None


def _failure(runner: Runner, result: Result) -> str:
    stderr = result.parts.get(STDERR, runner.slot.streams[STDERR])
    lines = stderr.read_bytes().decode(errors="replace").strip().split("\n")
    said = lines[-1] if lines[0].startswith("Traceback (") else lines[0]
    failure = f"the command {ending(result.status)} every time"
    return f"{failure}, saying: {printable(said)}" if said else failure


def _no_difference(runner: Runner, held: Result, options: Options) -> CheckReport:
    """Its summary waits for the final count of runs."""
    report = CheckReport(NO_DIFFERENCE, "", varied=what_was_varied(runner.history, options.held))
    is_silent = not held.parts[STDOUT].stat().st_size
    if listed := runner.workspace.uncompared_products:
        report.notes.append(f"It wrote files that were not compared: {listed}. Use --output.")
    elif is_silent and not runner.command.outputs and not options.is_in_suite:
        report.notes.append(
            "Standard output was empty. If the command writes files, name them with --output."
        )
    return report


def _difference(runner: Runner, triage: Triage, options: Options) -> CheckReport:
    findings = triage.findings
    beyond_stderr = [each for each in findings if each.parts != [STDERR]]
    shown = (beyond_stderr or findings)[0]
    what = ", ".join(map(printable, shown.parts[:5])) if beyond_stderr else f"only {STDERR}"
    report = CheckReport(DIFFERS, f"differs: {what}")
    report.causes = list(dict.fromkeys(each.cause for each in findings))
    report.environment = [each.factor for each in findings if each.names_its_factor]
    report.replay = _replay_command(runner.command, shown, options)
    _add_diff(runner, shown, _DIFF_LINES, options, report)
    if triage.duration:
        claim = "Only a printed duration differs" if len(findings) == 1 else "So does a duration"
        report.notes.append(f"{claim}. To accept that, use --hold time, or --mask for its line.")
    elif not beyond_stderr:
        report.notes.append("If that is just a log, use --ignore-stderr, or --mask for some lines.")
    if runner.stdin.size:
        report.notes.append("Give the replay the same standard input.")
    if triage.obstacle:
        report.notes.append(f"Not every cause was tried: {triage.obstacle}.")
    return report


def _add_diff(
    runner: Runner, finding: Finding, lines: int, options: Options, report: CheckReport
) -> None:
    old, new = finding.first.result, finding.second.result
    report.diff = diffs.short_diff(old, new, lines, runner.command.words[0])
    if options.keep is not None:
        report.kept = [*map(str, diffs.keep(old, new, runner.stdin.spool, Path(options.keep)))]


def _replay_command(command: Command, finding: Finding, options: Options) -> str:
    outputs = [os.fspath(each) for each in command.outputs]
    if options.is_in_suite:
        outputs += [each for each in finding.parts if each not in (STATUS, STDOUT, STDERR)]
    runs = f"{finding.first.variation},{finding.second.variation}"
    words = ["samebytes", "check", "--replay", runs]
    words += [f"--output={each}" for each in outputs]
    words += [f"--mask={each}" for each in command.masks]
    if command.ignore_stderr:
        words.append("--ignore-stderr")
    if command.timeout != DEFAULT_TIMEOUT:
        words.append(f"--timeout={command.timeout:g}")
    return shlex.join([*words, "--", *command.words])
