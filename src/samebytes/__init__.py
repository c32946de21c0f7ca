"""A deterministic compiler middle end for GPU kernels: same program in, same bytes out."""

from importlib import import_module

from samebytes.errors import InputError
from samebytes.hints import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from samebytes.api import compile_shader, diff, fingerprint, optimize, plan, run
    from samebytes.program import Program, Reader

__version__ = "0.3.0"

__all__ = [
    "InputError",
    "Program",
    "Reader",
    "compile_shader",
    "diff",
    "fingerprint",
    "optimize",
    "plan",
    "run",
]


def __getattr__(name: str) -> Any:
    """Each part is imported when it is first used, `samebytes.triton` and `samebytes.jax` too."""
    if name in ("jax", "triton"):
        return import_module(f"samebytes.{name}")
    if name not in __all__:
        raise AttributeError(f"module 'samebytes' has no attribute '{name}'")
    return getattr(import_module("samebytes.program" if name.istitle() else "samebytes.api"), name)


def __dir__() -> list[str]:
    return [*globals(), *__all__]
