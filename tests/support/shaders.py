"""Making, checking and running SPIR-V with the Khronos tools and lavapipe."""

import atexit
import os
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


def validating_environment(log):
    """Lavapipe under Khronos's validation layers, which write their errors to the file `log`."""
    layers = tools.VULKAN.with_name("validation")
    if not layers.exists():
        tools.missing("VK_LAYER_KHRONOS_validation")
    return lavapipe_environment() | {
        "LD_LIBRARY_PATH": os.pathsep.join([str(tools.VULKAN / "lib"), str(layers / "lib")]),
        "VK_LAYER_PATH": str(layers / "share/vulkan/explicit_layer.d"),
        "VK_INSTANCE_LAYERS": "VK_LAYER_KHRONOS_validation",
        "VK_KHRONOS_VALIDATION_LOG_FILENAME": log,
        "VK_KHRONOS_VALIDATION_REPORT_FLAGS": "error",
        "VK_KHRONOS_VALIDATION_ENABLE_MESSAGE_LIMIT": "false",
        "VK_KHRONOS_VALIDATION_CHECK_SHADERS_CACHING": "false",
        "VK_KHRONOS_VALIDATION_VALIDATE_SYNC": "true",
    }


class ValidatedDevice(Device):
    """A request that breaks a rule of Vulkan fails the test."""

    def __init__(self):
        self._log = tempfile.NamedTemporaryFile("r")  # noqa: SIM115 - It lasts until `close`.
        super().__init__(environment=validating_environment(self._log.name))

    def _ask(self, request):
        answer = super()._ask(request)
        errors = self._log.read()
        assert not errors, errors
        return answer

    def close(self):
        super().close()
        self._log.close()


def debian_lavapipe():
    """An older driver, which fuses no `Fma` and has no clusters."""
    drivers = list(Path("/usr/share/vulkan/icd.d").glob("lvp_icd*.json"))
    driver = str(drivers[0]) if drivers else tools.missing("mesa-vulkan-drivers")
    return Device(environment={"VK_DRIVER_FILES": driver, "MESA_SHADER_CACHE_DISABLE": "true"})


@cache
def lavapipe():
    """One for all the tests of a process. After a failure the next test gets another."""
    device = ValidatedDevice()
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
