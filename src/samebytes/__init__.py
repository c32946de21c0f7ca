"""A deterministic compiler middle end for GPU kernels: same program in, same bytes out."""

from importlib import import_module
from types import ModuleType

from samebytes.api import compile_shader, diff, fingerprint, optimize, plan
from samebytes.errors import InputError
from samebytes.program import Program, Reader

__version__ = "0.2.0"

__all__ = [
    "InputError",
    "Program",
    "Reader",
    "compile_shader",
    "diff",
    "fingerprint",
    "optimize",
    "plan",
]


def __getattr__(name: str) -> ModuleType:
    """`samebytes.triton` and `samebytes.jax` need no import of their own."""
    if name not in ("jax", "triton"):
        raise AttributeError(f"module 'samebytes' has no attribute '{name}'")
    return import_module(f"samebytes.{name}")
