"""The kinds of `memref.atomic_rmw`, which MLIR 22 numbered anew."""

import re
from collections.abc import Callable, Iterable

from samebytes.hints import Final, TypeAlias
from samebytes.ir.attributes import SpellingError, integer, number_in
from samebytes.ir.signature import Signature

# The name of each number that a `memref.atomic_rmw` may have as its kind.
Numbering: TypeAlias = dict[int, str]

# The MLIR that printed a file: its major version, its way to the generic form, or unknown.
Author: TypeAlias = int | Callable[[str], str] | None

_ATOMICS_UP_TO_21: Final = """addf addi assign maximumf maxs maxu minimumf mins minu mulf muli ori
    andi maxnumf minnumf"""
_ATOMICS_FROM_22: Final = """addf addi andi assign maximumf maxnumf maxs maxu minimumf minnumf mins
    minu mulf muli ori xori"""
_PROBED_ATOMICS: Final = "addi andi assign maxs maxu mins minu muli ori".split()


def bytecode_version(source: bytes) -> int | None:
    """The major version that wrote it, unless that is a snapshot from while the numbers changed."""
    match = re.match(rb"(?s)ML\xefR.MLIR(?!22\.0\.0git)(\d{2})\.", source)
    return int(match[1]) if match else None


def states_numbered_kinds(source: bytes) -> bool:
    """Whether a file may hold an atomic whose kind is a number, and not a name."""
    return source.startswith(b"ML\xefR") or b'"memref.atomic_rmw"' in source


def atomic_numberings(signatures: Iterable[Signature], author: Author) -> list[Numbering]:
    """Those that a file with these signatures may have. Where its author is unknown, a numbering
    is still ruled out if it would give an integer a kind for floats, or the reverse."""
    known = [dict(enumerate(each.split())) for each in (_ATOMICS_UP_TO_21, _ATOMICS_FROM_22)]
    used = [
        (number, each.result_types[0].startswith(("f", "bf")))
        for each in signatures
        if each.name == "memref.atomic_rmw" and each.result_types
        if (number := number_in(each.attribute("kind"))) is not None
    ]
    if all(known[0].get(number) == known[1].get(number) for number, _ in used):
        return known
    if isinstance(author, int):
        return [known[1] if author >= 22 else known[0]]
    if author is None:
        return [each for each in known if all(_suits(each.get(n), real) for n, real in used)]
    ops = [
        f"memref.atomic_rmw {kind} %v, %m[] : (i32, memref<i32>) -> i32" for kind in _PROBED_ATOMICS
    ]
    probe = f'"probe.kinds"() ({{ ^bb0(%v: i32, %m: memref<i32>): {" ".join(ops)} }}) : () -> ()'
    numbers = re.findall(r"\bkind = (\d+)", author(probe))
    probed = dict(zip(map(int, numbers), _PROBED_ATOMICS, strict=False))
    if len(probed) != len(_PROBED_ATOMICS):
        return []
    return [each for each in known if each | probed == each] or [probed]


def has_former_atomics(signatures: Iterable[Signature], author: Author) -> bool:
    """Whether a kind is known to mean something else than its number does from MLIR 22 on."""
    present = dict(enumerate(_ATOMICS_FROM_22.split()))
    return author is not None and present not in atomic_numberings(signatures, author)


def _suits(kind: str | None, is_real: bool) -> bool:
    return kind is not None and (kind == "assign" or kind.endswith("f") == is_real)


def atomic_kind(signature: Signature, numberings: list[Numbering]) -> str:
    """Such as `maxs`, if all `numberings` agree on that."""
    number = integer(signature, "kind")
    kinds = list(dict.fromkeys([each.get(number, "") for each in numberings]))
    if not kinds or not all(kinds):
        raise SpellingError(f"no MLIR that samebytes knows has kind {number} and the file's others")
    if len(kinds) > 1:
        raise SpellingError(
            f"kind {number} is {kinds[0]} up to MLIR 21 and {kinds[1]} from 22; pass the file in "
            "custom syntax, or name the tool that printed it with --mlir-opt TOOL"
        )
    return kinds[0]
