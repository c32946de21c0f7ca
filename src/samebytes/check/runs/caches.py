"""Starting every run with cold caches. With a warm one, each would repeat the first's result."""

import os
import re
import socket
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import cache
from pathlib import Path

from samebytes.check.causes.catalogue import HOME, PATH
from samebytes.check.causes.modes import ITS_FOLDERS
from samebytes.check.causes.variation import Variation
from samebytes.check.system.trees import is_folder, link_entries, remove

# These hold even where a program chooses its cache's folder itself, or keeps it on a server.
_SWITCHES = {
    "AMD_COMGR_CACHE": "0",
    "CCACHE_DISABLE": "1",
    "CUDA_CACHE_DISABLE": "1",
    "JAX_ENABLE_COMPILATION_CACHE": "false",
    "MESA_SHADER_CACHE_DISABLE": "true",
    "NEO_CACHE_PERSISTENT": "0",
    "NODE_DISABLE_COMPILE_CACHE": "1",
    "POCL_KERNEL_CACHE": "0",
    "PYCUDA_DISABLE_CACHE": "1",
    "PYOPENCL_NO_CACHE": "1",
    "SCCACHE_RECACHE": "1",
    "SYCL_CACHE_PERSISTENT": "0",
    "TI_OFFLINE_CACHE": "0",
    "TILELANG_AUTO_TUNING_DISABLE_CACHE": "1",
    "TILELANG_DISABLE_CACHE": "1",
    "TORCHINDUCTOR_AUTOGRAD_CACHE": "0",
    "TORCHINDUCTOR_FX_GRAPH_CACHE": "0",
    "TRITON_ALWAYS_COMPILE": "1",
    "__GL_SHADER_DISK_CACHE": "0",
}

_FOLDERS = """
    CUPY_CACHE_DIR CUTE_DSL_CACHE_DIR DG_JIT_CACHE_DIR GOCACHE MYPY_CACHE_DIR NUMBA_CACHE_DIR
    SCCACHE_DIR TORCH_EXTENSIONS_DIR TORCHINDUCTOR_CACHE_DIR TRITON_CACHE_DIR WARP_CACHE_PATH
    ZIG_GLOBAL_CACHE_DIR ZIG_LOCAL_CACHE_DIR
""".split()

_UNUSED = (1 << 30, 1 << 30)  # A folder's times until something is made in it.

_ANY_FOLDER = re.compile(r".*CACHE_?(DIR|DIRECTORY|FOLDER|HOME|PATH|ROOT)")

# What these keep among the caches was downloaded or installed, and is a compiler's input.
_DOWNLOADERS = """
    bazelisk conda hf huggingface modelscope node npm pip poetry pre-commit pypoetry rattler
    tiktoken torch transformers tvm-ffi uv yarn
""".split()


class Caches:
    """Keeps them in `folder`, at the same paths in every run that does not vary those.

    A variable that points to an output is left as it is: that cache is what the user compares.
    """

    def __init__(
        self, folder: Path, inherited: Mapping[str, str], is_output: Callable[[str], bool]
    ) -> None:
        self._folder = folder
        self._inherited = inherited
        self._is_output = is_output

    def empty(self, variation: Variation) -> dict[str, str]:
        """Return the variables that lead a run to them."""
        compilers_only = ITS_FOLDERS in variation.modes
        names = [*_FOLDERS] if compilers_only else [*_FOLDERS, *self._users_folders()]
        folders = {name: self._folder / name.lower() for name in names}
        if not compilers_only:
            folders["TMPDIR"] = self._folder / f"tmp{variation.seed_of(PATH) % 10}"
        for folder in folders.values():
            if _is_used(folder):
                remove(folder)
                folder.mkdir(parents=True)
                os.utime(folder, _UNUSED)
        if not compilers_only:
            folders |= self._home(self._folder / f"home{variation.seed_of(HOME) % 10}")
        return {**_SWITCHES, **_private_sccache()} | {
            name: str(folder)
            for name, folder in folders.items()
            if not (self._inherited.get(name) and self._is_output(self._inherited[name]))
        }

    def _users_folders(self) -> list[str]:
        return [
            name
            for name in self._inherited
            if _ANY_FOLDER.fullmatch(name) and name.split("_")[0].lower() not in _DOWNLOADERS
        ]

    def _home(self, home: Path) -> dict[str, Path]:
        """Many programs heed no variable but HOME. This one has links to all but the caches."""
        real_home = Path(self._inherited.get("HOME") or os.path.expanduser("~"))
        real_caches = Path(self._inherited.get("XDG_CACHE_HOME") or real_home / ".cache")
        if _is_used(home) or _is_used(home / ".cache"):
            remove(home)
            link_entries(
                real_home, home, lambda name: name[0] != "." or "cache" not in name.lower()
            )
            link_entries(real_caches, home / ".cache", lambda name: name in _DOWNLOADERS)
            for folder in (home, home / ".cache"):
                os.utime(folder, _UNUSED)
        return {"HOME": home, "XDG_CACHE_HOME": home / ".cache"}


def _is_used(folder: Path) -> bool:
    """Making all anew would take longer than a small compile."""
    return not is_folder(folder) or folder.stat().st_mtime != _UNUSED[1]


@cache
def _private_sccache() -> dict[str, str]:
    """Its compilers are children of a server, which must start within the run to be perturbed."""
    with suppress(OSError), socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        return {"SCCACHE_SERVER_PORT": str(unused.getsockname()[1])}
    return {}
