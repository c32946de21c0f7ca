"""Each call claims the next slot of a ring, and fills it. A late warp may fill the one after."""

import torch
import triton
import triton.language as tl


@triton.jit
def append(ring, cursor, row, WIDTH: tl.constexpr):
    slot = tl.load(cursor)
    tl.store(cursor, slot + 1)
    columns = tl.arange(0, WIDTH)
    tl.store(ring + slot * WIDTH + columns, tl.load(row + columns))


ring = torch.zeros(8, 256, device="cuda")
cursor = torch.zeros(1, dtype=torch.int32, device="cuda")
append[(1,)](ring, cursor, torch.ones(256, device="cuda"), 256)
