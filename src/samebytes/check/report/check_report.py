"""What a check found, for a person and as JSON."""

import json
import textwrap
from dataclasses import dataclass, field

from samebytes.check.causes.catalogue import CAUSE_NAMED, UNKNOWN, UNKNOWN_CURE, UNKNOWN_MEANING
from samebytes.check.locate.symbolizer import Place
from samebytes.check.system.terminal import printable

DIFFERS = "differs"
NO_DIFFERENCE = "no-difference"
INCONCLUSIVE = "inconclusive"

_JSON_KEYS = """
    verdict causes first_pass locations runs summary replay notes environment kept reduced versions
""".split()
_INDENT = " " * 8


@dataclass
class CheckReport:
    """`summary` says in a sentence what the verdict rests on. `str` gives the whole report.

    `environment` has the guilty parts of that cause. `kept` and `reduced` name what was saved.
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
    versions: list[str] = field(default_factory=list)

    @staticmethod
    def inconclusive(reason: str, runs: int = 0) -> "CheckReport":
        return CheckReport(INCONCLUSIVE, f"inconclusive: {reason}", runs)

    @property
    def locations(self) -> list[str]:
        return [str(place) for place in self.places]

    def to_dict(self) -> dict[str, object]:
        return {key: getattr(self, key) for key in _JSON_KEYS}

    def to_json(self) -> str:
        return json.dumps(self.to_dict(), indent=2) + "\n"

    def __str__(self) -> str:
        places = []
        for each in self.places:
            places += [each.what, *(f"  {frame}" for frame in each.stack)]
            places += [f"    {each.source}"] if each.source else []
        sections = {
            "cause": [f"{cause}: {self._meaning(cause)}" for cause in self.causes],
            "pass": [printable(self.first_pass)] if self.first_pass else [],
            "place": [printable(line) for line in places],
            "diff": self.diff,
            "cure": _wrapped([_cure(cause) for cause in self.causes]),
            "replay": [self.replay] if self.replay else [],
            "version": [printable(each) for each in self.versions],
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

    def _meaning(self, name: str) -> str:
        if name == UNKNOWN:
            return UNKNOWN_MEANING
        cause = CAUSE_NAMED[name]
        return cause.meaning or ", ".join(f for f in self.environment if f in cause.factor_names)


def _cure(name: str) -> str:
    return UNKNOWN_CURE if name == UNKNOWN else CAUSE_NAMED[name].cure


def _wrapped(paragraphs: list[str]) -> list[str]:
    return [line for each in paragraphs for line in textwrap.wrap(each, 90, break_on_hyphens=False)]
