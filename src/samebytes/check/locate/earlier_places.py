"""The places that other calls of a suite have found, so that each is searched for only once."""

import hashlib
import os
import pickle
from dataclasses import dataclass
from pathlib import Path

from samebytes.check.locate.symbolizer import Place


@dataclass(frozen=True)
class Located:
    """Two or three runs tell whether the `sites` are guilty in another call too."""

    sites: tuple[int, ...]
    places: list[Place]


class EarlierPlaces:
    """Those in one program and pass. Without a `folder` there are none."""

    def __init__(self, folder: str | None, program: str, first_pass: str | None) -> None:
        self._folder = folder
        self._key = hashlib.sha256(
            repr((os.path.basename(program), first_pass)).encode()
        ).hexdigest()

    def of(self, search: str) -> list[Located]:
        files = (
            sorted(Path(self._folder).glob(f"{self._key}-{search}-*.whole")) if self._folder else []
        )
        return [pickle.loads(each.read_bytes()) for each in files]

    def add(self, search: str, found: Located) -> None:
        if self._folder:
            draft = Path(self._folder, f"{self._key}-{search}-{os.getpid()}")
            draft.write_bytes(pickle.dumps(found))
            draft.rename(draft.with_suffix(".whole"))
