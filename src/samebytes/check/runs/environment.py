"""The parts of `environment` that need no shim: variables, and the umask."""

import os
from collections.abc import Mapping
from functools import cache

from samebytes.check.causes.variation import HOST, LOCALE, TIME_ZONE, UMASK, USER, Variation
from samebytes.check.system.external_tools import output_of

_ZONES = ("EAST-13:45", "WEST+11:30")  # One of them changes the day, and they need no database.


def variables(variation: Variation, inherited: Mapping[str, str]) -> dict[str, str]:
    changed = {}
    if variation.seed_of(HOST) and "HOSTNAME" in inherited:
        changed["HOSTNAME"] = "127.0.0.1" if inherited["HOSTNAME"] == "localhost" else "localhost"
    if variation.seed_of(USER):
        for name in ("USER", "LOGNAME"):
            changed[name] = "daemon" if inherited.get(name) == "nobody" else "nobody"
    if seed := variation.seed_of(LOCALE):
        changed["LC_ALL"] = "C" if seed % 2 else _foreign_locale(inherited)
    if seed := variation.seed_of(TIME_ZONE):
        changed["TZ"] = _ZONES[seed % 2]
    return changed


def umask(variation: Variation) -> int:
    """For `Popen`, to which -1 means ours."""
    if not variation.seed_of(UMASK):
        return -1
    ours = os.umask(0o077)
    os.umask(ours)
    return 0o027 if ours == 0o077 else 0o077


def _foreign_locale(inherited: Mapping[str, str]) -> str:
    """One with rules of its own for numbers and for sorting, where one is installed."""
    language = (inherited.get("LC_ALL") or inherited.get("LANG") or "C").partition(".")[0]
    others = [name for name in _installed_locales() if not name.startswith(f"{language}.")]
    return min(others, key=lambda name: name.startswith("en_"), default="C.UTF-8")


@cache
def _installed_locales() -> list[str]:
    names = output_of("locale", "-a").split()
    return [name for name in names if "_" in name and name.endswith(".utf8")]
