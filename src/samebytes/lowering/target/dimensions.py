"""The sizes of a grid or a workgroup, as a caller may give them."""

from collections.abc import Sequence
from numbers import Integral

from samebytes.errors import InputError


def three_dimensions(what: str, given: object) -> list[int]:
    """Of a number, or of a sequence of up to three."""
    numbers = list(given) if isinstance(given, Sequence) else [given]
    sizes = [int(each) for each in numbers if isinstance(each, Integral)]
    if not 1 <= len(sizes) == len(numbers) <= 3 or min(sizes) < 1:
        raise InputError(f"{what} is one to three positive numbers, unlike {given}")
    return [*sizes, 1, 1][:3]
