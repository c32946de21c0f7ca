"""The races of kernels that Triton has dumped."""

import os
import time
from collections.abc import Sequence
from functools import partial
from importlib.util import find_spec
from pathlib import Path

from samebytes.errors import InputError, MissingPackageError
from samebytes.ir.core import Module
from samebytes.plugins.releases import TRITON, require_solver
from samebytes.races.suite import RacesReport, read_known


def races_in_files(
    paths: Sequence[str | os.PathLike[str]], known: str | os.PathLike[str] | None = None
) -> RacesReport:
    """Each holds the TTGIR of one kernel. In Triton's cache, its TTIR is beside it."""
    if find_spec("triton") is None:
        raise MissingPackageError("reading TTGIR needs Triton: pip install triton")
    TRITON.require("races")
    require_solver()
    from samebytes.triton.examination import READER, Examination

    def module_in(path: Path) -> Module:
        try:
            return READER.read(path).module
        except InputError as error:  # No other tool reads TTGIR.
            error.message = error.message.partition("\nnote: for a dialect")[0]
            raise

    def module_beside(path: Path) -> Module | None:
        ttir = path.with_suffix(".ttir")
        return module_in(ttir) if ttir.is_file() else None

    accepted, kernels = frozenset() if known is None else read_known(known), []
    for path in map(Path, paths):
        start = time.thread_time()
        examination = Examination(module_in(path), partial(module_beside, path))
        kernels.append(examination.entry(examination.findings(), time.thread_time() - start))
    return RacesReport(kernels, 0, accepted)
