"""Ways to run a command that last for a whole check. A run's name lists them."""

# Holds that could disturb a command, and so are added only if it varies without them.
IN_TURN = "in-turn"
FROZEN_CLOCKS = "frozen-clocks"
FIXED_RANDOMNESS = "fixed-randomness"

# For a command that does not work with new home and temporary folders, our allocator, or the shim.
ITS_FOLDERS = "its-folders"
ITS_HEAP = "its-heap"
NO_SHIM = "no-shim"
