"""`samebytes hash` of many real files in one call, beside a peer that runs once for each.

MLIR comes from the corpus. So do the shaders, unless a folder of others is named.
"""

import argparse
from pathlib import Path

from measure import TIME, Command, measure, once_per_file, print_row
from prerequisites import VULKAN_TOOLS, corpus_files, require

MLIR_OPT: Command = [
    "mlir-opt-22",
    "--mlir-disable-threading",
    "--allow-unregistered-dialect",
    "--cse",
]
SPIRV_OPT: Command = [VULKAN_TOOLS / "spirv-opt", "--strip-debug", "--canonicalize-ids"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("samebytes", help="the command of a compiled install")
    parser.add_argument("shaders", type=Path, nargs="?", metavar="FOLDER")
    options = parser.parse_args()
    require(options.samebytes, MLIR_OPT[0], SPIRV_OPT[0], TIME)
    shaders = (
        sorted(options.shaders.glob("*.spv")) if options.shaders else corpus_files("spirv/*/*.spv")
    )
    print_row("files", "samebytes", "peer", "time")
    print_row(*["---"] * 4)
    for paths, peer in ((corpus_files("mlir/projects/*.mlir"), MLIR_OPT), (shaders, SPIRV_OPT)):
        if paths:  # Those that are refused count too.
            ours = ["sh", "-c", '"$@"; true', "sh", options.samebytes, "hash", *paths]
            own, theirs = [each.seconds for each in measure([ours, once_per_file(peer, paths)], 3)]
            title = f"{len(paths):,} {paths[0].suffix}"
            print_row(title, f"{own:.2f} s", f"{theirs:.2f} s", f"{own / theirs:.2f}x")


if __name__ == "__main__":
    main()
