OPS = {
'ub.poison': {'constant': True, 'effect': 'none', 'floats': True, 'operands': [0, 0], 'results': [1, 1]},
'ub.unreachable': {'effect': 'unknown', 'operands': [0, 0], 'results': [0, 0], 'terminator': True},
}
