from array import array

def search(
    size: array[int],
    alignment: array[int],
    first_run: array[int],
    runs: array[int],
    twin: array[int],
    priority: array[int],
    offsets: array[int],
    sections: int,
    capacity: int,
    steps: int,
    /,
) -> tuple[int, int]:
    """See native/search.h. The arrays hold 64-bit integers. Returns (outcome, steps spent)."""
