OPS = {
'amx.tile_load': {'effect': 'unknown', 'operands': [1], 'results': [1, 1]},
'amx.tile_mulf': {'effect': 'none', 'operands': [3, 3], 'results': [1, 1]},
'amx.tile_muli': {'effect': 'none', 'operands': [3, 3], 'results': [1, 1]},
'amx.tile_store': {'effect': 'write', 'operands': [2], 'results': [0, 0]},
'amx.tile_zero': {'effect': 'unknown', 'operands': [0, 0], 'results': [1, 1]},
}
