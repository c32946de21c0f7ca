"""A module, and what can be done with it in any format."""

import gc
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from samebytes.ir import walk
from samebytes.ir.cloning import clone_module
from samebytes.ir.core import Module
from samebytes.passes.normal_form import normalize
from samebytes.program.formats import Format

if TYPE_CHECKING:
    from samebytes.passes.base import Pass

# Hashes are cache keys. Raise this with any change to the normal form or to how it is printed.
NORMAL_FORM_VERSION = 2


@contextmanager
def collector_paused() -> Iterator[None]:
    """The IR is millions of objects that all survive, so collecting while it grows is waste."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


class Program:
    """A module, and the format it came in. Get one from `Reader.read`."""

    def __init__(self, module: Module, format: Format) -> None:
        self.module = module
        self.format = format

    @collector_paused()
    def run(self, passes: "str | Iterable[Pass]") -> list[dict[str, int]]:
        """Run passes, given as objects or as text like `"cse,merge-shared-memory{steps=100}"`.

        Returns each pass's counts of what it did.
        """
        if passes == "normalize":
            return [normalize(self.module)]
        from samebytes.passes.pipeline import parse_pipeline  # It is slow to import.

        pipeline = parse_pipeline(passes) if isinstance(passes, str) else passes
        return [each.run(self.module) for each in pipeline]

    def op_count(self) -> int:
        return 1 + sum(len(block.operations) for block in walk.all_blocks(self.module.root))

    @collector_paused()
    def text(self, *, generic: bool = False) -> str:
        """The program in the syntax it came in, or in generic form, which SPIR-V always takes."""
        return self.format.text(self.module, generic)

    @collector_paused()
    def spirv(self) -> bytes:
        """The program as a binary. Raises `InputError` unless it is SPIR-V."""
        return self.format.binary(self.module)

    @collector_paused()
    def bytecode(self) -> bytes:
        """The program as MLIR's bytecode. Raises `InputError` if it is SPIR-V."""
        return self.format.bytecode(self.module)

    @collector_paused()
    def fingerprint(self) -> str:
        """Normalise the program, and return the SHA-256 of its normal form, in hexadecimal."""
        from hashlib import sha256

        # The schedule depends on this form alone, so it would tell no more programs apart.
        form = self.format.hashed(self._normal_form(schedule=False))
        digest = sha256(f"samebytes {NORMAL_FORM_VERSION}\n".encode())
        digest.update(form)
        return digest.hexdigest()

    def diff(self, new: "Program", *, normalize: bool = True) -> str:
        """Normalise both programs, and return a unified diff. It is empty if they have one hash.

        It has names and lines of source if the `Reader` kept locations.
        """
        from samebytes.compare.layouts import Layouts

        return Layouts().shortened(self.difference(new, normalize))

    @collector_paused()
    def difference(self, new: "Program", normalizes: bool) -> str:
        """As `diff`, with layouts spelled out."""
        from samebytes.compare.report import difference

        described = [each.format.described(clone_module(each.module)) for each in (self, new)]
        if normalizes:
            if self.fingerprint() == new.fingerprint():
                return ""
            for module in described:
                Program(module, self.format).run("normalize")
        shown = self.format.as_shown(described[0]), new.format.as_shown(described[1])
        if (text := difference(*shown, reorders=normalizes)) or not normalizes:
            return text
        # It is the stripped forms that count, and names or debug information may hide a change.
        old, now = [each.format.as_shown(each._normal_form()) for each in (self, new)]
        return difference(old, now, reorders=True)

    def _normal_form(self, schedule: bool = True) -> Module:
        self.module = self.format.stripped(self.module)
        normalize(self.module, schedule)
        return self.module
