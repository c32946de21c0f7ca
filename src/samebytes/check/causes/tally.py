"""What the shim saw a run do."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Tally:
    """`struct tally` of native/shim.h, summed over the processes of a run."""

    processes: int = 0
    threads: int = 0
    allocations: int = 0
    address_trace: int = 0  # Equal in two runs that were given the same addresses in turn.
    sorts_with_ties: int = 0
    listings: int = 0
    clock_reads: int = 0
    draws: int = 0  # Of fixed random bytes.
    private_allocators: int = 0
    heap_exhausted: int = 0
    launches: int = 0  # Programs that the command started,
    loads: int = 0  # and programs, the command among them, that loaded the shim.
    watched_objects: int = 0
