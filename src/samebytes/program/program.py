"""A module, and what can be done with it in any format."""

import gc
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from samebytes.hints import TYPE_CHECKING
from samebytes.ir import walk
from samebytes.ir.cloning import clone_module
from samebytes.ir.core import Module
from samebytes.ir.large_constants import Piece
from samebytes.passes.normal_form import normalize
from samebytes.program.formats import Format

if TYPE_CHECKING:
    from samebytes.passes.base import Pass

# Hashes are cache keys. Raise this with any change to the normal form or to how it is printed.
NORMAL_FORM_VERSION = 3

ONLY_IN_ORDER = "the programs differ only in the order of independent ops\n"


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


def without_heading(difference: str) -> str:
    """A diff without the two lines that name its files."""
    return difference if difference == ONLY_IN_ORDER else "".join(difference.split("\n", 2)[2:])


class Program:
    """A module, and the format it came in. Get one from `Reader.read`."""

    def __init__(self, module: Module, format: Format) -> None:
        self.module = module
        self.format = format

    @collector_paused()
    def run(
        self, passes: "str | Iterable[Pass]", *, any_order: bool = False
    ) -> list[dict[str, int]]:
        """Run passes, given as objects or as text like `"cse,merge-shared-memory{steps=100}"`.

        `any_order` sets that option of each `normalize`. Returns each pass's counts of what it did.
        """
        if passes == "normalize":
            return [normalize(self.module, any_order)]
        from samebytes.passes.pipeline import in_any_order, parse_pipeline  # It is slow to import.

        pipeline = parse_pipeline(passes) if isinstance(passes, str) else passes
        return [
            each.run(self.module) for each in (in_any_order(pipeline) if any_order else pipeline)
        ]

    def op_count(self) -> int:
        return 1 + sum(len(block.operations) for block in walk.all_blocks(self.module.root))

    def text(self, *, generic: bool = False) -> str:
        """The program in the syntax it came in, or in generic form, which SPIR-V always takes."""
        return b"".join(self.text_in_pieces(generic)).decode()

    @collector_paused()
    def text_in_pieces(self, generic: bool) -> list[Piece]:
        """As `text`, in UTF-8, with no copy of the whole."""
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
    def fingerprint(self, *, any_order: bool = False) -> str:
        """The SHA-256 of its normal form, in hexadecimal. The program stays as it is."""
        return self.copy().consume_for_fingerprint(any_order)

    @collector_paused()
    def consume_for_fingerprint(self, any_order: bool) -> str:
        """As `fingerprint`, with no copy. The program is left stripped, and in the hashed form."""
        from hashlib import sha256

        # A schedule depends on this form alone, so it would tell no more programs apart.
        form = self.format.hashed(self._normal_form(any_order, schedule=False))
        title = f"samebytes {NORMAL_FORM_VERSION}{' any-order' if any_order else ''}\n"
        digest = sha256(title.encode())
        for piece in form:
            digest.update(piece)
        return digest.hexdigest()

    def copy(self) -> "Program":
        from copy import copy

        return Program(clone_module(self.module), copy(self.format))

    def diff(self, new: "Program", *, normalize: bool = True, any_order: bool = False) -> str:
        """A unified diff of the two normal forms in any order, or one line if only the order of ops
        differs. It is empty if they have one hash. Both programs stay as they are.

        It has names and lines of source if the `Reader` kept locations.
        """
        from samebytes.compare.layouts import Layouts

        return Layouts().shortened(self.difference(new, normalize, any_order))

    @collector_paused()
    def difference(self, new: "Program", normalizes: bool, any_order: bool) -> str:
        """As `diff`, with layouts spelled out."""
        from samebytes.compare.unified_diff import difference

        if normalizes and self.fingerprint(any_order=True) == new.fingerprint(any_order=True):
            is_same = any_order or self.fingerprint() == new.fingerprint()
            return "" if is_same else ONLY_IN_ORDER
        described = [each.format.described(clone_module(each.module)) for each in (self, new)]
        for module in described if normalizes else []:
            normalize(module, any_order=True)
        shown = self.format.as_shown(described[0]), new.format.as_shown(described[1])
        if (text := difference(*shown, reorders=normalizes)) or not normalizes:
            return text
        # It is the stripped forms that count, and names or debug information may hide a change.
        copies = self.copy(), new.copy()
        old, now = [each.format.as_shown(each._normal_form(any_order=True)) for each in copies]
        return difference(old, now, reorders=True)

    def _normal_form(self, any_order: bool, schedule: bool = True) -> Module:
        self.module = self.format.stripped(self.module)
        normalize(self.module, any_order, schedule)
        return self.module
