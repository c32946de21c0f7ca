OPS = {
'ml_program.func': {'defaults': {'sym_visibility': '"public"'}, 'effect': 'unknown', 'graph': True, 'isolated': True, 'operands': [0, 0], 'results': [0, 0]},
'ml_program.global': {'defaults': {'sym_visibility': '"public"'}, 'defined_by': 'value', 'defines': 'global', 'effect': 'unknown', 'exported_by': ['gpu.kernel', 'llvm.emit_c_interface', 'llvm.linkage', 'nvvm.kernel', 'rocdl.kernel', 'spirv.entry_point_abi', 'spv.entry_point_abi'], 'operands': [0, 0], 'private': {'sym_visibility': ['"private"']}, 'results': [0, 0]},
'ml_program.global_load': {'contextual': True, 'effect': 'read', 'operands': [0, 0], 'refers': 'global', 'results': [1, 1]},
'ml_program.global_load_const': {'contextual': True, 'effect': 'none', 'operands': [0, 0], 'refers': 'global', 'results': [1, 1]},
'ml_program.global_load_graph': {'effect': 'unknown', 'operands': [0], 'refers': 'global', 'results': [2, 2]},
'ml_program.global_store': {'effect': 'write', 'operands': [1, 1], 'refers': 'global', 'results': [0, 0]},
'ml_program.global_store_graph': {'effect': 'unknown', 'operands': [1], 'refers': 'global', 'results': [1, 1]},
'ml_program.output': {'effect': 'none', 'operands': [0], 'results': [0, 0], 'terminator': True},
'ml_program.return': {'effect': 'none', 'operands': [0], 'results': [0, 0], 'terminator': True},
'ml_program.subgraph': {'defaults': {'sym_visibility': '"public"'}, 'effect': 'unknown', 'graph': True, 'isolated': True, 'operands': [0, 0], 'results': [0, 0]},
'ml_program.token': {'contextual': True, 'effect': 'none', 'operands': [0, 0], 'results': [1, 1]},
}
