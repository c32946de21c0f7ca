"""A Vulkan device, behind a process of its own: a driver may crash, hang, or bring a C++ library
that clashes with one that is loaded."""

import os
import pickle
import re
import subprocess
import sys
import tempfile
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

from samebytes.errors import InputError


class Resident:
    """A buffer that stays on its device until it is freed, as by the end of a `with`."""

    def __init__(self, device: "Device", number: int, size: int) -> None:
        self.number = number
        self.size = size
        self.is_freed = False
        self._device = device

    def free(self) -> None:
        if not self.is_freed and self._device.is_open:
            self._device.request("free", self.number)
        self.is_freed = True

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.free()


@dataclass(frozen=True)
class Dispatch:
    """Any compute shader. `bindings` give each set and binding its index among the `buffers`; by
    default they are bound in order at set 0. `constants` specialize it. Each of the `rounds` starts
    from the same bytes, but finds a `Resident` as the last left it."""

    binary: bytes
    buffers: Sequence[bytes | Resident]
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
        variables = {**os.environ, **(environment or {})}
        facts = self._start(name, variables)
        if _miscompiles_for_avx512(facts["name"]):
            self.close()
            facts = self._start(name, {"GALLIUM_OVERRIDE_CPU_CAPS": "avx", **variables})
        self.name: str = facts["name"]
        self.features: list[str] = facts["features"]
        self.limits: dict[str, Any] = facts["limits"]
        self.products: list[tuple[int, int, int, str, str, str]] = facts["products"]

    def _start(self, name: str, variables: dict[str, str]) -> Any:
        """Return what the driver says of the device."""
        self._errors = tempfile.TemporaryFile()  # noqa: SIM115 - It lasts until `close`.
        self._process = subprocess.Popen(
            [sys.executable, "-P", Path(__file__).with_name("driver") / "main.py"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._errors,
            env=variables,
        )
        try:
            return self._ask(name)
        except InputError:
            self.close()
            raise

    @property
    def is_open(self) -> bool:
        return not self._errors.closed

    def dispatch(self, job: Dispatch) -> tuple[list[bytes], float]:
        """The buffers afterwards, with no bytes for a `Resident`, and the seconds that the fastest
        round took."""
        with ExitStack() as stack:
            buffers = [
                each
                if isinstance(each, Resident)
                else stack.enter_context(self.allocate(len(each)))
                for each in job.buffers
            ]
            given = {
                b: each
                for b, each in zip(buffers, job.buffers, strict=True)
                if not isinstance(each, Resident)
            }
            places = job.bindings or {(0, number): number for number in range(len(buffers))}
            numbers = {place: buffers[index].number for place, index in places.items()}
            fields, times = vars(job) | {"bindings": numbers, "buffers": (), "rounds": 1}, []
            for _ in range(job.rounds):
                for buffer, data in given.items():
                    self.write(buffer, data)
                times.append(self.request("dispatch", fields))
            return [self.read(each) if each in given else b"" for each in buffers], min(times)

    def allocate(self, size: int) -> Resident:
        """It starts as zeros."""
        return Resident(self, self.request("allocate", size), size)

    def write(self, buffer: Resident, data: bytes) -> None:
        self.request("write", buffer.number, data)

    def read(self, buffer: Resident) -> bytes:
        if buffer.is_freed:
            raise InputError("it has freed an array that is to be given back")
        return bytes(self.request("read", buffer.number, buffer.size))

    def copy(self, source: Resident, target: Resident, regions: bytes) -> float:
        """`regions` is an array of `VkBufferCopy`. Return the seconds that it took."""
        return float(self.request("copy", source.number, target.number, regions))

    def request(self, method: str, *arguments: object) -> Any:
        """One of those in `driver/jobs.py`."""
        return self._ask((method, arguments))

    def _ask(self, request: object) -> Any:
        assert self._process.stdin and self._process.stdout
        if not self.is_open:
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
            message = f"the Vulkan driver ended with status {status}"
            raise InputError(f"{message}: {last}" if last else message) from None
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


def _miscompiles_for_avx512(device: str) -> bool:
    """Lavapipe on LLVM 15 gives wrong bits there for a choice with a `copysign` in it."""
    llvm = re.match(r"llvmpipe \(LLVM (\d+)", device)
    processor = Path("/proc/cpuinfo")
    return bool(
        llvm and int(llvm[1]) <= 15 and processor.exists() and "avx512" in processor.read_text()
    )
