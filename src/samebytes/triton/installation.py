"""Putting the plug-in into Triton's one hook, its autotuner and the workers of `torch.compile`."""

from functools import partial
from typing import Any

from triton import knobs
from triton.runtime.autotuner import Autotuner

from samebytes import __version__
from samebytes.plugins.journal import Journal
from samebytes.plugins.patches import Patches
from samebytes.program import NORMAL_FORM_VERSION
from samebytes.triton import inductor, tuning
from samebytes.triton.compilation import Compilation, Settings


def install(journal: Journal, any_order: bool, line_info: bool) -> Patches:
    earlier = knobs.runtime.add_stages_inspection_hook
    earlier = earlier.earlier if isinstance(earlier, _Hook) else earlier
    hook = _Hook(earlier, journal, any_order, line_info)
    patches = Patches(
        [
            (knobs.runtime, "add_stages_inspection_hook", hook),
            (Autotuner, "prune_configs", tuning.prune_configs),
            (Autotuner, "_bench", tuning.bench),
            (Autotuner, "check_disk_cache", tuning.check_disk_cache),
        ]
    )
    inductor.reach_workers(patches, {"any_order": any_order, "line_info": line_info})
    return patches


class _Hook:
    """Triton calls it without arguments for a key, at every launch, and with them to compile."""

    def __init__(self, earlier: Any, journal: Journal, any_order: bool, line_info: bool) -> None:
        self.earlier = earlier
        self._journal = journal
        self._any_order = any_order
        self._line_info = line_info
        self._mark = f"samebytes-{__version__}-{NORMAL_FORM_VERSION}-{any_order}-{line_info}"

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
                self._any_order,
                self._line_info,
                bool(self.earlier),
                not is_last,
            )
            compilation = Compilation(backend, dict(stages), options, settings)
            stages.update({name: partial(compilation.stage, name) for name in stages})
        return theirs
