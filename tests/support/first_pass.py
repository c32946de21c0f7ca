"""A check that stops at the pass. The search for a place would take several times as long."""

from functools import partial

from samebytes.check.blame.triage import run_triage
from samebytes.check.causes.catalogue import factors_named
from samebytes.check.command import Options, portable
from samebytes.check.locate.first_pass import first_diverging_pass
from samebytes.check.runs.process import probe_capabilities
from samebytes.check.runs.runner import runner_for
from samebytes.check.runs.worker import in_worker, silently


def causes_and_first_pass_of(command, hold=()):
    job = partial(_search, Options(held=factors_named(hold)))
    return in_worker(job, portable(command), silently)


def first_pass_of(command, hold=()):
    return causes_and_first_pass_of(command, hold)[1]


def _search(options, command, progress, notes):
    with runner_for(command, options, progress, notes) as runner:
        triage = run_triage(runner, options, probe_capabilities())
        held, suspects = triage.held_run(runner.history), triage.findings[0].suspects()
        divergence = first_diverging_pass(runner, held, suspects)
    return [each.cause for each in triage.findings], divergence.pass_name
