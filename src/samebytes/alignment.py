"""Rounding an offset up."""


def aligned(offset: int, alignment: int) -> int:
    return -(-offset // alignment) * alignment
