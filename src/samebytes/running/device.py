"""A Vulkan device, behind a process of its own: a driver may crash, hang, or bring a C++ library
that clashes with one that is loaded."""

import os
import pickle
import subprocess
import sys
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

from samebytes.errors import InputError


@dataclass(frozen=True)
class Dispatch:
    """Any compute shader. `bindings` give each set and binding its index among the `buffers`; by
    default they are bound in order at set 0. `constants` specialize it. Each of the `rounds` starts
    from the same buffers."""

    binary: bytes
    buffers: Sequence[bytes]
    groups: Sequence[int] = (1, 1, 1)
    entry: str = "main"
    pushed: bytes = b""
    bindings: Mapping[tuple[int, int], int] | None = None
    constants: Mapping[int, int] = field(default_factory=dict)
    subgroup_size: int | None = None
    has_full_subgroups: bool = False
    rounds: int = 1


class Device:
    """The best one whose name has `name` in it: a discrete GPU first, and a CPU last. `environment`
    is added to the driver's. `features` and `limits` go by Vulkan's names, and each of `products`
    is M, N, K and the types of A, B and C. Close it, or use it in a `with`."""

    def __init__(self, name: str = "", environment: Mapping[str, str] | None = None) -> None:
        self._errors = tempfile.TemporaryFile()  # noqa: SIM115 - It lasts until `close`.
        self._process = subprocess.Popen(
            [sys.executable, "-P", Path(__file__).with_name("driver") / "main.py"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._errors,
            env={**os.environ, **(environment or {})},
        )
        try:
            facts = self._ask(name)
        except InputError:
            self.close()
            raise
        self.name: str = facts["name"]
        self.features: list[str] = facts["features"]
        self.limits: dict[str, Any] = facts["limits"]
        self.products: list[tuple[int, int, int, str, str, str]] = facts["products"]

    def dispatch(self, job: Dispatch) -> tuple[list[bytes], float]:
        """The buffers afterwards, and the seconds that the fastest round took."""
        in_order = {(0, number): number for number in range(len(job.buffers))}
        buffers, seconds = self._ask(vars(job) | {"bindings": dict(job.bindings or in_order)})
        return buffers, seconds

    def _ask(self, request: object) -> Any:
        assert self._process.stdin and self._process.stdout
        if self._errors.closed:
            raise InputError("the device is closed")
        try:
            pickle.dump(request, self._process.stdin)
            self._process.stdin.flush()
            failure, answer = pickle.load(self._process.stdout)
        except (EOFError, OSError, pickle.UnpicklingError):
            status = self._process.wait()
            self._errors.seek(0)
            last = self._errors.read().decode(errors="replace").strip().rpartition("\n")[2]
            self.close()
            raise InputError(
                f"the Vulkan driver ended with status {status}" + f": {last}" * bool(last)
            ) from None
        except BaseException:  # As after Ctrl-C, when the kernel may never end.
            self.close()
            raise
        if failure:
            raise InputError(failure)
        return answer

    def close(self) -> None:
        self._process.kill()
        if not self._errors.closed:
            self._process.communicate()
            self._errors.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
