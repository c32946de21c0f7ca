"""Reads a device's name and then requests, and writes a failure and an answer for each: pickles."""

import os
import pickle
import sys
from contextlib import suppress
from importlib import import_module
from queue import SimpleQueue
from threading import Thread
from typing import Any

_HOW_TO_GET_ONE = (
    "install your GPU's Vulkan driver, or lavapipe for the CPU "
    "(Debian and Ubuntu: apt install mesa-vulkan-drivers)"
)


def _listen(requests: SimpleQueue[Any]) -> None:
    """When the other end is gone, so are we, even within a kernel that never ends."""
    with suppress(EOFError, pickle.UnpicklingError), open(os.dup(0), "rb") as source:
        while True:
            requests.put(pickle.load(source))
    os._exit(0)


def main() -> None:
    answers = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # A driver may print.

    def answer(failure: str, value: object = None) -> None:
        pickle.dump((failure, value), answers)
        answers.flush()

    requests: SimpleQueue[Any] = SimpleQueue()
    Thread(target=_listen, args=[requests], daemon=True).start()
    name = requests.get()
    try:
        vk = import_module("vulkan")
    except OSError:
        return answer(f"found no Vulkan library; {_HOW_TO_GET_ONE}")
    sys.path.insert(0, os.path.dirname(os.path.dirname(__file__)))
    discovery, commands, jobs = [
        import_module(f"driver.{each}") for each in ("discovery", "commands", "jobs")
    ]
    found = discovery.adapters()
    named = [each for each in found if name.lower() in each.name.lower()]
    if not found:
        return answer(f"found no device with Vulkan 1.1; {_HOW_TO_GET_ONE}")
    if not named:
        return answer(
            f"no device is called '{name}'; there are: {'; '.join(e.name for e in found)}"
        )
    try:
        device = jobs.Jobs(commands.Queue(named[0]))
    except vk.VkError as error:
        return answer(f"cannot open {named[0].name}: {type(error).__name__}")
    answer("", named[0].facts())
    while True:
        method, arguments = requests.get()
        try:
            answer("", getattr(device, method)(*arguments))
        except vk.VkError as error:
            answer(f"{named[0].name} failed to run it: {type(error).__name__}")


if __name__ == "__main__":
    main()
