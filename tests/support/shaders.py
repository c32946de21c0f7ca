"""Making, checking and running SPIR-V with the Khronos tools and lavapipe."""

import atexit
import tempfile
from functools import cache
from pathlib import Path

from samebytes import InputError, Reader
from samebytes.running import Device, Dispatch
from tests.support import spirv_rules, tools


def _binary_of(*command, data):
    with tempfile.TemporaryDirectory() as folder:
        output = Path(folder, "out.spv")
        result = tools.run(
            tools.require(command[0]), *command[1:], "-o", output, input=data, text=False
        )
        assert result.returncode == 0, (result.stdout + result.stderr).decode()
        return output.read_bytes()


def glsl(source, *flags, stage="comp", target="vulkan1.1"):
    command = ["glslangValidator", "-V", "--stdin", "-S", stage, "--target-env", target, *flags]
    return _binary_of(*command, data=source.encode())


def assemble(text, *flags, target="vulkan1.1"):
    return _binary_of("spirv-as", "--target-env", target, *flags, "-", data=text.encode())


def spirv_opt(binary, passes="-O"):
    return _binary_of("spirv-opt", passes, "-", data=binary)


def disassemble(binary, *flags):
    return _binary_of("spirv-dis", *flags, "-", data=binary).decode()


def validate(binary, target="vulkan1.1"):
    command = [tools.require("spirv-val"), "--target-env", target, "-"]
    result = tools.run(*command, input=binary, text=False)
    assert result.returncode == 0, (result.stdout + result.stderr).decode()
    return binary


def broken_rules(binary):
    return spirv_rules.broken_rules(disassemble(binary, "--raw-id", "--no-header"))


def optimized(source, passes="normalize", **options):
    program = Reader(**options).read(source)
    program.run(passes)
    return program.spirv()


def as_text(binary):
    return Reader().read(binary).text()


job = Dispatch


def lavapipe_environment():
    drivers = list(tools.VULKAN.glob("share/vulkan/icd.d/lvp_icd*.json"))
    return {
        "VK_DRIVER_FILES": str(drivers[0]) if drivers else tools.missing("lavapipe"),
        "LD_LIBRARY_PATH": str(tools.VULKAN / "lib"),
        "MESA_SHADER_CACHE_DISABLE": "true",
    }


@cache
def lavapipe():
    """One for all the tests of a process. After a failure the next test gets another."""
    device = Device(environment=lavapipe_environment())
    atexit.register(device.close)
    return device


def timed_runs(jobs):
    try:
        return [lavapipe().dispatch(each) for each in jobs]
    except InputError:
        lavapipe.cache_clear()
        raise


def run(jobs):
    """For each job, its buffers afterwards."""
    return [buffers for buffers, _ in timed_runs(jobs)]
