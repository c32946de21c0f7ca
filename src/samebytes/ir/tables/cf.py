OPS = {
'cf.assert': {'effect': 'unknown', 'operands': [1, 1], 'results': [0, 0]},
'cf.br': {'effect': 'none', 'forwards': [0], 'operands': [0], 'results': [0, 0], 'terminator': True},
'cf.cond_br': {'effect': 'none', 'forwards': [1, 2], 'operands': [1], 'results': [0, 0], 'terminator': True},
'cf.switch': {'cases': 'case_values', 'effect': 'none', 'neutral': ['case_operand_segments', 'case_values', 'operand_segment_sizes', 'operandSegmentSizes'], 'operands': [1], 'results': [0, 0], 'terminator': True},
}
