"""A check that stops at the pass. The search for a place would take several times as long."""

from functools import partial

from samebytes.check import investigation
from samebytes.check.blame.triage import run_triage
from samebytes.check.causes.catalogue import factors_named
from samebytes.check.command import Options, portable
from samebytes.check.locate.first_pass import first_diverging_pass
from samebytes.check.report.check_report import CheckReport
from samebytes.check.runs.process import probe_capabilities
from samebytes.check.runs.worker import in_worker, silently


def first_pass_of(command, hold=()):
    options = Options(held=factors_named(hold))
    job = partial(investigation._with_runner, partial(_search, options), options)
    return in_worker(job, portable(command), silently).first_pass


def _search(options, runner):
    triage = run_triage(runner, options, probe_capabilities())
    held, suspects = triage.held_run(runner.history), triage.findings[0].suspects()
    name = first_diverging_pass(runner, held, suspects).pass_name
    return CheckReport("differs", "", first_pass=name)
