"""What a check found, for a person and as JSON."""

import json
import textwrap
from dataclasses import dataclass, field

from samebytes.check.causes.variation import (
    DIRECTORY_ORDER,
    ENVIRONMENT,
    HASH_SEED,
    HEAP,
    PATH,
    RANDOMNESS,
    SORT_TIES,
    THREADS,
    TIME,
    UNINITIALISED,
    UNKNOWN,
)
from samebytes.check.locate.guilty_sites import Place
from samebytes.check.system.terminal import printable

DIFFERS = "differs"
NO_DIFFERENCE = "no-difference"
INCONCLUSIVE = "inconclusive"

_MEANINGS = {
    HEAP: "the addresses of allocations",
    UNINITIALISED: "bytes that were never written, or were read after they were freed",
    SORT_TIES: "the order in which qsort leaves equal elements",
    HASH_SEED: "the seed of hash tables",
    DIRECTORY_ORDER: "the order in which a directory is listed",
    TIME: "the clock",
    THREADS: "the number and timing of threads or processes",
    RANDOMNESS: "random numbers, process ids or temporary names",
    PATH: "the name of the working or the temporary folder",
    UNKNOWN: "nothing that can be held",
}

_CURES = {
    HEAP: "Do not iterate over, or sort by, pointers or object ids. Keep insertion order "
    "(llvm::MapVector, SetVector, a Python dict), or sort by something in the program.",
    UNINITIALISED: "Give every field a value, and clear a struct with padding before it is written "
    "out. Valgrind, or MemorySanitizer and AddressSanitizer, name the line.",
    SORT_TIES: "Make the comparison tell all elements apart, or use a stable sort on input whose "
    "order is itself fixed.",
    HASH_SEED: "Sort a set before iterating over it, or keep insertion order (a Python dict, "
    "Rust's IndexMap or BTreeMap).",
    DIRECTORY_ORDER: "Sort the names after listing a directory.",
    TIME: "Leave the time out, or take it from SOURCE_DATE_EPOCH. Bound a search by a count of "
    "steps, not by seconds.",
    THREADS: "Collect results by the index of their input, not as they finish, and take no "
    "numbers from a shared counter. Split work by a fixed number, not by that of the processors.",
    RANDOMNESS: "Seed generators with a constant, and derive names from the input or a counter.",
    PATH: "Write paths relative to the source's root (-ffile-prefix-map, --remap-path-prefix), and "
    "leave temporary files' names out. To accept it, use --hold path.",
    ENVIRONMENT: "Leave the machine and the user out. Format and sort in the C locale and in UTC, "
    "and give files a fixed mode and time. To accept a part, name it with --hold.",
    UNKNOWN: "Look for state that one run leaves for the next, for servers and devices, and for "
    "random numbers or clocks that do not come through the C library.",
}

_JSON_KEYS = """
    verdict causes first_pass locations runs summary replay notes environment kept reduced
""".split()
_INDENT = " " * 8


@dataclass
class CheckReport:
    """`summary` says in a sentence what the verdict rests on. `str` gives the whole report.

    `environment` has the parts of that cause. `kept` and `reduced` name what was saved.
    """

    verdict: str
    summary: str
    runs: int = 0
    causes: list[str] = field(default_factory=list)
    first_pass: str | None = None
    places: list[Place] = field(default_factory=list)
    diff: list[str] = field(default_factory=list)
    replay: str = ""
    varied: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    environment: list[str] = field(default_factory=list)
    kept: list[str] = field(default_factory=list)
    reduced: str | None = None

    @property
    def locations(self) -> list[str]:
        return [str(place) for place in self.places]

    def to_dict(self) -> dict[str, object]:
        return {key: getattr(self, key) for key in _JSON_KEYS}

    def to_json(self) -> str:
        return json.dumps(self.to_dict(), indent=2) + "\n"

    def __str__(self) -> str:
        places = [
            line for each in self.places for line in (each.what, *(f"  {f}" for f in each.stack))
        ]
        meanings = _MEANINGS | {ENVIRONMENT: ", ".join(self.environment)}
        sections = {
            "cause": [f"{cause}: {meanings[cause]}" for cause in self.causes],
            "pass": [printable(self.first_pass)] if self.first_pass else [],
            "place": [printable(line) for line in places],
            "diff": self.diff,
            "cure": _wrapped([_CURES[cause] for cause in self.causes]),
            "replay": [self.replay] if self.replay else [],
            "kept": [printable(each) for each in self.kept],
            "reduced": [printable(self.reduced)] if self.reduced else [],
            "varied": self.varied,
            "note": _wrapped(self.notes),
        }
        lines = [self.summary]
        for label, section in sections.items():
            if section:
                lines += ["", label.ljust(len(_INDENT)) + f"\n{_INDENT}".join(section)]
        return "\n".join(lines) + "\n"


def _wrapped(paragraphs: list[str]) -> list[str]:
    return [line for each in paragraphs for line in textwrap.wrap(each, 90, break_on_hyphens=False)]
