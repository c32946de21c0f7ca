"""Every cause of a difference, each in one record of `CAUSES`.

The schedule, the runs, the blame, the report and the help all derive from that table. Above it are
the functions that its records name.
"""

import hashlib
from collections.abc import Iterable, Mapping
from functools import cache

from samebytes.check.causes.modes import FIXED_RANDOMNESS, FROZEN_CLOCKS, IN_TURN
from samebytes.check.causes.records import (
    Cause,
    Code,
    Factor,
    StrictHold,
    Trial,
    Variables,
    WithoutShim,
    every_run,
    in_runs,
)
from samebytes.check.causes.tally import Tally
from samebytes.check.system.external_tools import output_of
from samebytes.errors import InputError

# Only the names that code outside their own record refers to.
HEAP = "heap"
ADDRESS_REUSE = "address-reuse"
UNINITIALISED = "uninitialised"
SORT_TIES = "sort-ties"
HASH_SEED = "hash-seed"
TIME = "time"
THREADS = "threads"
PATH = "path"
HOME = "home"
TIME_ZONE = "time-zone"
UMASK = "umask"

# Under `heap`, this seed means the command's own allocator, with address randomisation.
SYSTEM_HEAP = 0


def _heap_seed(run: int, held: Tally) -> int:
    """Only address randomisation moves code, stacks, and the blocks of a private allocator."""
    if not held.allocations:
        return SYSTEM_HEAP
    period = 2 if held.private_allocators else 4
    return SYSTEM_HEAP if run % period == 0 else run


def _disturbs_heap(trial: Trial) -> bool:
    """A hash seed moves addresses too, but is so often a cause of its own that it is reported."""
    return trial.moved_addresses and trial.factors != [HASH_SEED]


def _disturbs_reuse(trial: Trial) -> bool:
    """Our heaps all reuse alike, so one of those shows an order that matters."""
    is_our_heap = trial.factors == [HEAP] and trial.varied.allocations
    return _disturbs_heap(trial) and not is_our_heap and trial.factors != [ADDRESS_REUSE]


def _disturbs_hashes(trial: Trial) -> bool:
    """The JVM hands out identity hashes in turn, so any object that takes one moves the rest."""
    return trial.factors != [HASH_SEED] and any(each.startswith("java") for each in trial.programs)


def _threads_seed(run: int, held: Tally) -> int | None:
    """Without the shim there is little else to vary, and no thread is made to start late."""
    if not held.processes and not held.allocations:
        return run
    return 1 + run // 4 if run % 4 == 3 or run % 8 == 0 else None


def _disturbs_time(trial: Trial) -> bool:
    if trial.factors == [TIME_ZONE]:
        return True
    return FROZEN_CLOCKS in trial.modes and trial.varied.clock_reads != trial.held.clock_reads


def _disturbs_randomness(trial: Trial) -> bool:
    return trial.varied.draws != trial.held.draws or trial.varied.processes != trial.held.processes


def _hash_variables(seed: int, inherited: Mapping[str, str]) -> dict[str, str]:
    digits = f"{1 + seed:010}"
    long_seed = hashlib.sha256(digits.encode()).hexdigest()  # Perl hashes short keys by its end.
    # HotSpot's identity hashes take no seed. They count up, or come from one of two generators.
    identity = f"-XX:+UnlockExperimentalVMOptions -XX:hashCode={'035'[(seed + 2) % 3]}"
    return {
        "PYTHONHASHSEED": digits,
        "PERL_HASH_SEED": long_seed,
        "PERL_PERTURB_KEYS": "0",
        "JAVA_TOOL_OPTIONS": f"{inherited.get('JAVA_TOOL_OPTIONS', '')} {identity}".strip(),
    }


def _thread_variables(seed: int, _: Mapping[str, str]) -> dict[str, str]:
    return {"GOMAXPROCS": f"{2 << seed % 4 if seed else 1:02}"}


def _host_variables(seed: int, inherited: Mapping[str, str]) -> dict[str, str]:
    if not seed or "HOSTNAME" not in inherited:
        return {}
    return {"HOSTNAME": "127.0.0.1" if inherited["HOSTNAME"] == "localhost" else "localhost"}


def _user_variables(seed: int, inherited: Mapping[str, str]) -> dict[str, str]:
    if not seed:
        return {}
    names = ("USER", "LOGNAME")
    return {name: "daemon" if inherited.get(name) == "nobody" else "nobody" for name in names}


def _locale_variables(seed: int, inherited: Mapping[str, str]) -> dict[str, str]:
    if not seed:
        return {}
    return {"LC_ALL": "C" if seed % 2 else _foreign_locale(inherited)}


def _foreign_locale(inherited: Mapping[str, str]) -> str:
    """One with rules of its own for numbers and for sorting, where one is installed."""
    language = (inherited.get("LC_ALL") or inherited.get("LANG") or "C").partition(".")[0]
    others = [name for name in _installed_locales() if not name.startswith(f"{language}.")]
    return min(others, key=lambda name: name.startswith("en_"), default="C.UTF-8")


@cache
def _installed_locales() -> list[str]:
    names = output_of("locale", "-a").split()
    return [name for name in names if "_" in name and name.endswith(".utf8")]


def _zone_variables(seed: int, _: Mapping[str, str]) -> dict[str, str]:
    """One of the two zones changes the day, and they need no database."""
    if not seed:
        return {}
    return {"TZ": "WEST+11:30" if seed % 2 else "EAST-13:45"}


def _part_of_environment(name: str, *varied_by: Variables | Code) -> Factor:
    return Factor(name=name, seeds=in_runs({2: 1, 5: 2}), varied_by=varied_by, provokes=True)


# Reports list causes in this order, and the names of runs their factors.
CAUSES = (
    Cause(
        name=HEAP,
        meaning="the addresses of allocations",
        cure="Do not iterate over, or sort by, pointers or object ids. Keep insertion order "
        "(llvm::MapVector, SetVector, a Python dict), or sort by something in the program.",
        factors=[
            Factor(
                name=HEAP,
                seeds=_heap_seed,
                varied_by=[Code.SHIM, Code.LAUNCHER],
                provokes=False,
                further_seeds=range(101, 149),
                uses=lambda tally: tally.allocations,
            )
        ],
        without_shim=WithoutShim.ONLY_ADDRESS_RANDOMISATION,
        counted=("allocation", lambda tally: tally.allocations),
        is_disturbed_by=_disturbs_heap,
    ),
    Cause(
        name=ADDRESS_REUSE,
        meaning="a key that outlives its object, whose address a new object then gets",
        cure="Erase an object from each table that is keyed by its address before it is freed, or "
        "keep it alive. Until then the result may be wrong, and not only different.",
        factors=[
            Factor(
                name=ADDRESS_REUSE,
                seeds=lambda run, _: {1: 1, 2: 2, 3: 1}.get(run, None if run % 2 else run),
                varied_by=[Code.SHIM],
                provokes=False,
                uses=lambda tally: tally.allocations,
            )
        ],
        without_shim=WithoutShim.NOT_VARIED,
        is_disturbed_by=_disturbs_reuse,
    ),
    Cause(
        name=UNINITIALISED,
        meaning="bytes that were never written, or were read after they were freed",
        cure="Give every field a value, and clear a struct with padding before it is written "
        "out. Valgrind, or MemorySanitizer and AddressSanitizer, name the line.",
        factors=[
            Factor(
                name=UNINITIALISED,
                seeds=lambda run, _: 1 + run // 4 if run % 4 == 2 else None,
                varied_by=[Code.SHIM],
                provokes=False,
                uses=lambda tally: tally.allocations,
            )
        ],
        without_shim=WithoutShim.NOT_VARIED,
    ),
    Cause(
        name=SORT_TIES,
        meaning="the order in which qsort leaves equal elements",
        cure="Make the comparison tell all elements apart, or use a stable sort on input whose "
        "order is itself fixed.",
        factors=[
            Factor(
                name=SORT_TIES,
                seeds=every_run,
                varied_by=[Code.SHIM],
                provokes=False,
                uses=lambda tally: tally.sorts_with_ties,
            )
        ],
        without_shim=WithoutShim.NOT_VARIED,
        counted=("tied qsort call", lambda tally: tally.sorts_with_ties),
    ),
    Cause(
        name=HASH_SEED,
        meaning="the seed of hash tables",
        cure="Sort a set before iterating over it, or keep insertion order (a Python dict, "
        "Rust's IndexMap or BTreeMap, Java's LinkedHashMap).",
        factors=[
            Factor(
                name=HASH_SEED,
                seeds=every_run,
                varied_by=[_hash_variables, Code.SHIM],
                provokes=False,
                further_seeds=range(101, 111),
            )
        ],
        without_shim=WithoutShim.VARIED,
        is_disturbed_by=_disturbs_hashes,
    ),
    Cause(
        name="directory-order",
        meaning="the order in which a directory is listed",
        cure="Sort the names after listing a directory.",
        factors=[
            Factor(
                name="directory-order",
                seeds=every_run,
                varied_by=[Code.SHIM],
                provokes=False,
                uses=lambda tally: tally.listings,
            )
        ],
        without_shim=WithoutShim.NOT_VARIED,
        counted=("listing", lambda tally: tally.listings),
    ),
    Cause(
        name=TIME,
        meaning="the clock",
        cure="Leave the time out, or take it from SOURCE_DATE_EPOCH. Bound a search by a count of "
        "steps, not by seconds.",
        factors=[
            Factor(
                name=TIME,
                seeds=lambda run, _: 1 + run // 2 % 2 if run % 2 else None,
                varied_by=[Code.SHIM],
                provokes=False,
                uses=lambda tally: tally.clock_reads,
            ),
            Factor(
                name="clock-speed",
                seeds=in_runs({3: 1, 6: 2}),
                varied_by=[Code.SHIM],
                provokes=True,
                uses=lambda tally: tally.clock_reads,
            ),
        ],
        without_shim=WithoutShim.NOT_VARIED,
        counted=("clock reading", lambda tally: tally.clock_reads),
        strict_hold=StrictHold(FROZEN_CLOCKS, 2, lambda tally: tally.clock_reads > 0),
        is_disturbed_by=_disturbs_time,
    ),
    Cause(
        name=THREADS,
        meaning="the number and timing of threads or processes",
        cure="Collect results by the index of their input, not as they finish, and take no "
        "numbers from a shared counter. Split work by a fixed number, not by that of the "
        "processors.",
        factors=[
            Factor(
                name=THREADS,
                seeds=_threads_seed,
                varied_by=[_thread_variables, Code.SHIM, Code.LAUNCHER],
                provokes=False,
                further_seeds=range(101, 111),
            ),
            Factor(
                name="processors",
                seeds=in_runs({3: 1, 5: 2}),
                varied_by=[Code.SHIM],
                provokes=True,
            ),
        ],
        without_shim=WithoutShim.VARIED,
        counted=("new thread", lambda tally: tally.threads),
        strict_hold=StrictHold(IN_TURN, 1, lambda tally: tally.threads > 0 or tally.processes != 1),
    ),
    Cause(
        name="randomness",
        meaning="random numbers, process ids or temporary names",
        cure="Seed generators with a constant, and derive names from the input or a counter.",
        factors=[Factor(name="randomness", seeds=every_run, varied_by=[Code.SHIM], provokes=False)],
        without_shim=WithoutShim.VARIED,
        strict_hold=StrictHold(FIXED_RANDOMNESS, 3, lambda tally: tally.processes > 0),
        varies_by_itself=True,
        is_disturbed_by=_disturbs_randomness,
    ),
    Cause(
        name=PATH,
        meaning="the name of the working or the temporary folder",
        cure="Write paths relative to the source's root (-ffile-prefix-map, --remap-path-prefix), "
        "and leave temporary files' names out. To accept it, use --hold path.",
        factors=[
            Factor(
                name=PATH,
                seeds=in_runs({2: 1, 7: 2}),
                varied_by=[Code.SHIM, Code.LAUNCHER],
                provokes=True,
            )
        ],
        without_shim=WithoutShim.ONLY_VARIABLES,
    ),
    Cause(
        name="environment",
        meaning=None,
        cure="Leave the machine and the user out. Format and sort in the C locale and in UTC, "
        "and give files a fixed mode and time. To accept a part, name it with --hold.",
        factors=[
            _part_of_environment("host", _host_variables, Code.SHIM),
            _part_of_environment("user", _user_variables, Code.SHIM),
            _part_of_environment(HOME, Code.LAUNCHER),
            _part_of_environment("locale", _locale_variables),
            _part_of_environment(TIME_ZONE, _zone_variables),
            _part_of_environment(UMASK, Code.LAUNCHER),
            _part_of_environment("timestamps", Code.SHIM),
        ],
        without_shim=WithoutShim.ONLY_VARIABLES,
    ),
)

# What is blamed when the result varies with every cause held.
UNKNOWN = "unknown"
UNKNOWN_MEANING = "nothing that can be held"
UNKNOWN_CURE = (
    "Look for state that one run leaves for the next, for servers and devices, and for "
    "random numbers or clocks that do not come through the C library."
)

CAUSE_NAMED = {cause.name: cause for cause in CAUSES}
FACTOR_NAMED = {factor.name: factor for cause in CAUSES for factor in cause.factors}
CAUSE_OF = {factor.name: cause for cause in CAUSES for factor in cause.factors}
PROVOKING = [name for name, factor in FACTOR_NAMED.items() if factor.provokes]
STRICT_HOLDS = sorted(
    [(cause.name, cause.strict_hold) for cause in CAUSES if cause.strict_hold],
    key=lambda each: each[1].rank,
)


def factors_named(names: Iterable[str]) -> list[str]:
    """Each name is a cause, or one factor of a cause."""
    factors: list[str] = []
    for name in names:
        if name in CAUSE_NAMED:
            factors += CAUSE_NAMED[name].factor_names
        elif name in FACTOR_NAMED:
            factors.append(name)
        else:
            raise InputError(f"'{name}' is no cause; expected one of {', '.join(CAUSE_NAMED)}")
    return factors
