"""Running a kernel on NumPy arrays, on any Vulkan device. See docs/run.md."""

from importlib.util import find_spec

from samebytes.errors import InputError

if not (find_spec("numpy") and find_spec("vulkan")):
    raise InputError("running a kernel needs NumPy and Vulkan: pip install 'samebytes[run]'")

from samebytes.running.device import Device, Dispatch
from samebytes.running.host_programs import run_program
from samebytes.running.launching import KernelError, Run, compile_for, run_compiled

__all__ = ["Device", "Dispatch", "KernelError", "Run", "compile_for", "run_compiled", "run_program"]
