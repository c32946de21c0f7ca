"""The releases of each compiler that its plug-in works with, and what it does on the others."""

import sys
import warnings
from contextlib import suppress
from dataclasses import dataclass
from importlib import import_module, metadata, util
from typing import NoReturn

from samebytes.errors import InputError, MissingPackageError
from samebytes.plugins.patches import Patches


@dataclass(frozen=True)
class Release:
    """A plug-in uses its compiler's internals, so on another release it cannot even be loaded."""

    title: str
    distribution: str
    module: str
    versions: tuple[str, ...]

    def is_installed(self) -> bool:
        """Warns the caller's caller if not."""
        if reason := self.mismatch():
            warnings.warn(f"{reason}, so it changes nothing", stacklevel=3)
        return not reason

    def require(self, name: str) -> None:
        if self.mismatch():
            self._refuse(name)

    def no_patches(self) -> Patches:
        """Stands in for `enable`."""
        self.is_installed()
        return Patches()

    def refusing(self, name: str) -> type:
        """Stands in for the function or class `name`."""
        return type(name, (), {"__new__": lambda *_, **__: self._refuse(name)})

    def _refuse(self, name: str) -> NoReturn:
        raise InputError(f"{name} cannot work here: {self.mismatch()}")

    def mismatch(self) -> str:
        """Why the plug-in cannot work, or "". Raises `ImportError` without the compiler."""
        if self.module not in sys.modules:  # An old release may fail to import.
            with suppress(metadata.PackageNotFoundError):
                if reason := self._mismatch_with(metadata.version(self.distribution)):
                    return reason
        return self._mismatch_with(getattr(import_module(self.module), "__version__", "this one"))

    def _mismatch_with(self, found: str) -> str:
        """`0.27.0.post1` and `0.27.0+cuda` count as `0.27`."""
        if any(f"{found.partition('+')[0]}.".startswith(f"{each}.") for each in self.versions):
            return ""
        first, *others = self.versions
        wanted = f"{first} to {others[-1]}" if len(others) > 1 else " or ".join(self.versions)
        return f"samebytes needs {self.title} {wanted}, not {found}"


def require_solver() -> None:
    if not all(map(util.find_spec, ["numpy", "z3"])):
        raise MissingPackageError("finding races needs z3 and NumPy: pip install z3-solver numpy")


TILELANG = Release("TileLang", "tilelang", "tilelang", tuple(f"0.1.{n}" for n in range(8, 17)))
TVM = Release("TVM", "apache-tvm", "tvm", ("0.27",))
TRITON = Release("Triton", "triton", "triton", ("3.8", "3.9"))
JAX = Release("JAX", "jax", "jax", ("0.9", "0.10", "0.11", "0.12"))
