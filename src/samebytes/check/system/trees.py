"""Walking, copying and removing trees of files, never through a link."""

import filecmp
import os
import shutil
import stat
from collections.abc import Callable
from contextlib import suppress
from itertools import chain, count
from pathlib import Path


def is_folder(path: Path) -> bool:
    return os.path.isdir(path) and not os.path.islink(path)


def entries(path: Path) -> list[Path]:
    """`path`, if it exists, and all below it. A folder comes before what it holds."""
    if not is_folder(path):
        return [path] if os.path.lexists(path) else []
    walked = os.walk(path)
    return [path, *[Path(top, name) for top, folders, names in walked for name in folders + names]]


def free_path(path: Path) -> Path:
    """`path`, or else the first of `a-2.b`, `a-3.b` and so on that is not in use."""
    numbered = (path.with_name(f"{path.stem}-{number}{path.suffix}") for number in count(2))
    return next(each for each in chain([path], numbered) if not os.path.lexists(each))


def free_name(path: Path, suffix: str) -> Path:
    """The first of `a.b.suffix`, `a.b.suffix-2` and so on that is not in use."""
    names = chain([suffix], (f"{suffix}-{number}" for number in count(2)))
    paths = (path.with_name(f"{path.name}.{name}") for name in names)
    return next(each for each in paths if not os.path.lexists(each))


def are_alike(a: Path, b: Path) -> bool:
    """Whether they are files with the same bytes, or links with the same text."""
    if a.is_symlink() or b.is_symlink():
        return a.is_symlink() and b.is_symlink() and a.readlink() == b.readlink()
    filecmp.clear_cache()
    return a.is_file() and b.is_file() and (a.samefile(b) or filecmp.cmp(a, b, shallow=False))


def begins_with(file: Path, start: Path) -> bool:
    """Whether both are files, and the first has the bytes of the second, and perhaps more."""
    if file.is_symlink() or start.is_symlink() or not (file.is_file() and start.is_file()):
        return False
    with file.open("rb") as whole, start.open("rb") as part:
        while block := part.read(1 << 20):
            if whole.read(len(block)) != block:
                return False
    return True


def link_entries(real: Path, view: Path, is_shown: Callable[[str], bool]) -> None:
    """Make the folder `view`, with links to some entries of `real`."""
    view.mkdir()
    if os.access(real, os.R_OK) and real.is_dir():
        for name in filter(is_shown, sorted(os.listdir(real))):
            (view / name).symlink_to(real.absolute() / name)


def fill_in(source: Path, target: Path) -> None:
    """Give `target` what it lacks of `source`: the very same files, where hard links allow."""
    new_folders = []
    for each in entries(source):
        twin = target / each.relative_to(source)
        if os.path.lexists(twin):
            continue
        twin.parent.mkdir(parents=True, exist_ok=True)
        if is_folder(each):
            twin.mkdir()
            new_folders.append((each, twin))
        else:
            with suppress(FileNotFoundError):  # Its owner has just removed it.
                _link_or_copy(each, twin)
    for each, twin in reversed(new_folders):
        shutil.copystat(each, twin)


def _link_or_copy(source: Path, target: Path) -> None:
    try:
        os.link(source, target, follow_symlinks=False)
    except OSError:
        if source.is_symlink() or source.is_file():
            shutil.copy2(source, target, follow_symlinks=False)


def open_up(folder: Path) -> None:
    """A run may have left it read-only."""
    if is_folder(folder) and not os.access(folder, os.R_OK | os.W_OK | os.X_OK):
        folder.chmod(folder.stat().st_mode | stat.S_IRWXU)


def remove(path: Path) -> None:
    if not is_folder(path):
        path.unlink(missing_ok=True)
        return
    open_up(path)
    for top, folders, _ in os.walk(path):
        for name in folders:
            open_up(Path(top, name))
    shutil.rmtree(path)
