OPS = {
'quant.dcast': {'effect': 'none', 'operands': [1, 1], 'results': [1, 1]},
'quant.qcast': {'effect': 'none', 'operands': [1, 1], 'results': [1, 1]},
'quant.scast': {'effect': 'none', 'operands': [1, 1], 'results': [1, 1]},
}
