"""The passes by name."""

from typing import Final

from samebytes.errors import InputError
from samebytes.passes.base import Pass
from samebytes.passes.cse import EliminateCommonSubexpressions
from samebytes.passes.merge_shared_memory import MergeSharedMemory
from samebytes.passes.normalize import Normalize
from samebytes.passes.sort_commutative import SortCommutative

PASSES: Final[list[Pass]] = [
    SortCommutative(),
    EliminateCommonSubexpressions(),
    Normalize(),
    MergeSharedMemory(),
]

NO_PASSES: Final = "none"


def parse_pipeline(text: str, explicit_layout: bool = False) -> list[Pass]:
    """The passes in `cse,sort-commutative`."""
    by_name = {each.name: each for each in PASSES}
    by_name[MergeSharedMemory.name] = MergeSharedMemory(explicit_layout=explicit_layout)
    names = [name.strip() for name in text.split(",")]
    for name in names:
        if name not in by_name and name != NO_PASSES:
            raise InputError(f"no pass is called '{name}'; choose from {', '.join(by_name)}, none")
    return [by_name[name] for name in names if name != NO_PASSES]
