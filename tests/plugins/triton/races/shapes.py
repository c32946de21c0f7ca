"""Kernels that race until `# barrier` becomes one."""

READ_BACK_BY_ALL = """
    at = tl.arange(0, 1024)
    tl.store(b + at, tl.load(a + at, mask=at < n) * 2, mask=at < n)
    # barrier
    tl.store(a + 1024 + at, tl.load(b + tl.minimum(n - 1, 700)) + at)
"""

UPDATE_OF_A_BROADCAST_VALUE = """
    rows = tl.program_id(0) * 8 + tl.arange(0, 8)[:, None]
    columns = tl.arange(0, 512)[None, :]
    old = tl.load(a + rows)
    # barrier
    tl.store(a + rows, old + 1)
    tl.store(b + rows * 512 + columns, old + columns)
"""

PIPELINED_READ_BACK = """
    for row in tl.range(tl.program_id(0), 64, num_stages=2):
        for start in tl.range(0, 1024, 128, loop_unroll_factor=2, num_stages=2, flatten=True):
            at = row * 1024 + start + tl.arange(0, 128)
            tl.store(a + at, at.to(tl.float32))
            # barrier
            tl.store(b + at, tl.load(a + at))
"""

PIPELINED_RECURRENCE = """
    at = tl.arange(0, 512)
    for step in tl.range(0, n, num_stages=3):
        # barrier
        before = tl.load(a + step * 512 + at)
        tl.store(a + (step + 1) * 512 + at, before * 2)
"""

TWO_LOOPS_OVER_ONE_BUFFER = """
    rows, columns = tl.arange(0, 32), tl.arange(0, 32)
    for start in range(0, n, 32):
        tile = rows[:, None] * stride + start + columns[None, :]
        tl.store(b + tile, tl.load(a + tile) + 1)
    total = tl.zeros([16, 64], tl.float32)
    for start in range(0, n, 64):
        # barrier
        total += tl.load(b + tl.arange(0, 16)[:, None] * stride + start + tl.arange(0, 64)[None, :])
    tl.store(ids + tl.arange(0, 16)[:, None] * 64 + tl.arange(0, 64)[None, :], total.to(tl.int32))
"""

READ_BACK_IN_ANOTHER_LAYOUT = """
    tile = tl.arange(0, 8)[:, None] * 256 + tl.arange(0, 256)[None, :]
    tl.store(a + tile, tile.to(tl.float32))
    # barrier
    half = tl.load(a + tile).to(tl.float16)
    tl.store(b.to(tl.pointer_type(tl.float16)) + tile, half)
"""

SHIFT_IN_PLACE = """
    at = tl.arange(0, 256)
    values = tl.load(a + at + 1, mask=at + 1 < n)
    # barrier
    tl.store(a + at, values, mask=at + 1 < n)
"""

COUNTER = """
    place = tl.load(ids)
    # barrier
    tl.store(ids, place + 256)
    tl.store(b + place + tl.arange(0, 256), 1.0)
"""

CLEAR_THEN_ADD = """
    at = tl.arange(0, 256)
    tl.store(b + at, 0.0)
    # barrier
    tl.atomic_add(b + at + 100, 1.0, sem="relaxed")
"""

FILL_THEN_OVERWRITE = """
    tl.store(b + tl.arange(0, 1024), 0.0)
    # barrier
    tl.store(b + n, 1.0)
"""

POINTERS_THAT_ADVANCE = """
    source = a + tl.arange(0, 128)
    target = a + 128 + 64 + tl.arange(0, 128)
    step = 0
    while step < n:
        # barrier
        tl.store(target, tl.load(source))
        source += 128
        target += 128
        step += 1
"""

AFTER_AN_EARLY_RETURN = """
    slot = tl.load(ids + tl.program_id(0))
    if slot < 0:
        return
    at = tl.arange(0, 256)
    tl.store(b + slot * stride + at, tl.load(a + at))
    # barrier
    tl.store(a + 256 + at, tl.load(b + slot * stride + (at ^ 64)))
"""

ONE_OF_TWO_POINTERS = """
    target = a if tl.program_id(0) > n else b
    at = tl.arange(0, 256)
    tl.store(target + at, 1.0)
    # barrier
    tl.store(ids + at, tl.load(b + 255 - at).to(tl.int32))
"""

BYTES_OF_WORDS = """
    tl.store(a + tl.arange(0, 256), 1.0)
    # barrier
    part = tl.load(a.to(tl.pointer_type(tl.int8)) + 1 + tl.arange(0, 256))
    tl.store(ids + tl.arange(0, 256), part)
"""

UNDER_A_COMPARISON_OF_FLOATS = """
    old = tl.load(a)
    if old > 0.5:
        tl.store(b + tl.arange(0, 256), old)
        # barrier
        tl.store(a, 0.0)
"""

AN_EPOCH_THAT_ALL_WAIT_FOR = """
    epoch = tl.load(ids) + 1
    # barrier
    tl.store(ids, epoch)
    while tl.load(b, volatile=True) < epoch:
        pass
"""

AN_ATOMIC_THAT_ONLY_SOME_REACH = """
    old = tl.load(ids)
    # barrier
    tl.store(ids, 1)
    if old == 0:
        tl.store(a, tl.atomic_add(b, 1.0))
"""

ROWS_REVERSED_IN_PLACE = """
    rows, columns = tl.arange(0, 4)[:, None], tl.arange(0, 256)[None, :]
    values = tl.load(a + rows * n + columns, mask=columns < n)
    # barrier
    tl.store(a + rows * n + n - 1 - columns, values, mask=columns < n)
"""

CARRY_FROM_THE_ROW_BEFORE = """
    at = tl.arange(0, 256)
    for start in range(stride, n, stride):
        # barrier
        carry = tl.load(a + start - 1)
        tl.store(a + start + at, carry + at, mask=at < stride)
"""

LAST_TO_ARRIVE = """
    at = tl.arange(0, 256)
    if tl.atomic_add(ids, 1) == n - 1:
        values = tl.load(a + at + 64)
        # barrier
        tl.store(a + at, values)
"""

PING_PONG = """
    at = tl.arange(0, 256)
    for _ in range(n):
        # barrier
        values = tl.load(a + (at ^ 64))
        tl.store(b + at, values)
        a, b = b, a
"""

RACY = {name.lower(): body for name, body in list(vars().items()) if name.isupper()}
