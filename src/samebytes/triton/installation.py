"""Putting the plug-in into Triton's one hook, its autotuner and the workers of `torch.compile`."""

from dataclasses import asdict, astuple, replace
from functools import partial
from typing import Any

from triton import knobs
from triton.compiler import ASTSource
from triton.runtime.autotuner import Autotuner

from samebytes import __version__
from samebytes.plugins.children import RACES, is_under
from samebytes.plugins.journal import Journal
from samebytes.plugins.patches import Patches
from samebytes.program import NORMAL_FORM_VERSION
from samebytes.triton import history, inductor, tuning
from samebytes.triton.compilation import Compilation, Options, Origin, Settings

_STOCK_MAKE_IR = ASTSource.make_ir


def install(journal: Journal, options: Options) -> Patches:
    """A report on races needs lines, whatever `enable` is told."""
    options = replace(options, line_info=options.line_info or is_under(RACES))
    earlier = knobs.runtime.add_stages_inspection_hook
    earlier = earlier.earlier if isinstance(earlier, _Hook) else earlier
    hook = _Hook(earlier, journal, options)
    patches = Patches(
        [
            (knobs.runtime, "add_stages_inspection_hook", hook),
            (ASTSource, "make_ir", _make_ir),
            (Autotuner, "prune_configs", tuning.prune_configs),
            (Autotuner, "_bench", tuning.bench),
            (Autotuner, "check_disk_cache", tuning.check_disk_cache),
        ]
    )
    inductor.reach_workers(patches, asdict(options))
    return patches


def _make_ir(source: Any, *arguments: Any, **options: Any) -> Any:
    module = _STOCK_MAKE_IR(source, *arguments, **options)
    module.samebytes_origin = Origin(source.name, history.arguments_of(source))
    return module


class _Hook:
    """Triton calls it without arguments for a key, at every launch, and with them to compile."""

    def __init__(self, earlier: Any, journal: Journal, options: Options) -> None:
        self.earlier = earlier
        self._journal = journal
        self._options = options
        self._mark = "-".join(
            map(str, ["samebytes", __version__, NORMAL_FORM_VERSION, *astuple(options)])
        )

    def __call__(self, *arguments: Any) -> Any:
        theirs = self.earlier(*arguments) if self.earlier else ("", "")
        if not arguments:
            return f"{theirs[0]}{self._mark}", f"{theirs[1]}{self._mark}"
        backend, stages, options, *_ = arguments
        if "ttir" in stages:  # Gluon has no TTIR.
            is_last = knobs.runtime.add_stages_inspection_hook is self
            settings = Settings(
                self._journal,
                self()[0],
                self._options,
                bool(self.earlier),
                not is_last,
            )
            compilation = Compilation(backend, dict(stages), options, settings)
            stages.update({name: partial(compilation.stage, name) for name in stages})
        return theirs
