"""Running a command with the plug-ins on in each of its Python processes."""

import json
import os
import subprocess
import sys
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from importlib import import_module
from typing import TYPE_CHECKING

from samebytes.errors import InputError
from samebytes.plugins.children import ENABLE, run_with_hooks

if TYPE_CHECKING:
    from samebytes.plugins.journal import CacheReport


@dataclass(frozen=True)
class _PlugIn:
    """`options` are those that its `enable` takes."""

    module: str
    options: tuple[str, ...] = ()


# By the package of each one's compiler.
PLUG_INS = {
    "triton": _PlugIn("samebytes.triton", ("any_order", "line_info", "barriers", "verbose")),
    "jax": _PlugIn("samebytes.jax", ("any_order", "remember", "verbose")),
    "tilelang": _PlugIn("samebytes.tir.tilelang"),
    "tvm": _PlugIn("samebytes.tir.tvm"),
}

_OPTIONS = f"{ENABLE}_OPTIONS"

_enabled: set[str] = set()


@dataclass(frozen=True)
class EnabledRun:
    """`status` is minus the signal, if one ended the command. `reports` add up all its processes,
    for each compiler whose plug-in has a cache and was used."""

    status: int
    reports: dict[str, "CacheReport"]


def run_enabled(
    command: Sequence[str],
    *,
    only: Collection[str] = tuple(PLUG_INS),
    on_start: Callable[["subprocess.Popen[bytes]"], None] = lambda _: None,
    **options: bool,
) -> EnabledRun:
    """Each plug-in gets those of the `options` that its `enable` takes."""
    if unknown := [each for each in only if each not in PLUG_INS]:
        raise InputError(f"there is no plug-in '{unknown[0]}'; choose from {', '.join(PLUG_INS)}")
    for option in options:
        if not any(option in each.options for each in PLUG_INS.values()):
            raise TypeError(f"no plug-in has the option '{option}'")
    reports: dict[str, CacheReport] = {}

    def on_line(line: bytes) -> None:
        from samebytes.plugins.journal import CacheReport

        compiler, *counts = json.loads(line)
        reports[compiler] = reports.get(compiler, CacheReport()) + CacheReport(*counts)

    hooks = {each: f"{__name__}:{name}" for name in only for each in (name, PLUG_INS[name].module)}
    variables = {_OPTIONS: json.dumps(options)}
    status = run_with_hooks(ENABLE, command, hooks, variables, on_line, on_start=on_start)
    return EnabledRun(status, dict(sorted(reports.items())))


def install(name: str) -> None:
    """In a process of the command, once that compiler or its plug-in has been imported."""
    plug_in, options = PLUG_INS[name], json.loads(os.environ.get(_OPTIONS) or "{}")
    loaded = sys.modules.get(plug_in.module)
    is_loading = loaded is not None and not hasattr(loaded, "enable")  # It imports its compiler.
    is_bundled = name == "tvm" and "tilelang" in sys.modules
    if name in _enabled or name not in sys.modules or is_loading or is_bundled:
        return
    _enabled.add(name)
    taken = {key: value for key, value in options.items() if key in plug_in.options}
    import_module(plug_in.module).enable(**taken)
