"""Reads a device's name and then jobs, as pickles, and writes a failure and an answer for each."""

import os
import pickle
import sys
from importlib import import_module

_HOW_TO_GET_ONE = (
    "install your GPU's Vulkan driver, or lavapipe for the CPU "
    "(Debian and Ubuntu: apt install mesa-vulkan-drivers)"
)


def main() -> None:
    answers = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # A driver may print.

    def answer(failure: str, value: object = None) -> None:
        pickle.dump((failure, value), answers)
        answers.flush()

    name = pickle.load(sys.stdin.buffer)
    try:
        vk = import_module("vulkan")
    except OSError:
        return answer(f"found no Vulkan library; {_HOW_TO_GET_ONE}")
    sys.path.insert(0, os.path.dirname(os.path.dirname(__file__)))
    discovery, queue = import_module("driver.discovery"), import_module("driver.queue")
    found = discovery.adapters()
    named = [each for each in found if name.lower() in each.name.lower()]
    if not found:
        return answer(f"found no device with Vulkan 1.1; {_HOW_TO_GET_ONE}")
    if not named:
        return answer(
            f"no device is called '{name}'; there are: {'; '.join(e.name for e in found)}"
        )
    try:
        device = queue.Queue(named[0])
    except vk.VkError as error:
        return answer(f"cannot open {named[0].name}: {type(error).__name__}")
    answer("", named[0].facts())
    while True:
        try:
            answer("", device.run(pickle.load(sys.stdin.buffer)))
        except vk.VkError as error:
            answer(f"{named[0].name} failed to run it: {type(error).__name__}")
        except EOFError:
            return None


if __name__ == "__main__":
    main()
