OPS = {
'builtin.module': {'defaults': {'sym_visibility': '"public"'}, 'effect': 'unknown', 'graph': True, 'isolated': True, 'operands': [0, 0], 'results': [0, 0], 'symbol_table': True},
'builtin.unrealized_conversion_cast': {'effect': 'none', 'operands': [0], 'results': [0], 'total': True},
}
