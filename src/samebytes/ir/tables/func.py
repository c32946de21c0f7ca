OPS = {
'func.call': {'calls': True, 'effect': 'unknown', 'kept_by': ['no_inline'], 'neutral': ['callee', 'no_inline', 'op_bundle_sizes', 'operandSegmentSizes'], 'operands': [0], 'refers': 'callee', 'results': [0]},
'func.call_indirect': {'effect': 'unknown', 'operands': [1], 'results': [0]},
'func.constant': {'constant': True, 'effect': 'none', 'operands': [0, 0], 'refers': 'value', 'results': [1, 1]},
'func.func': {'affine_scope': True, 'defaults': {'sym_visibility': '"public"'}, 'defines': 'function', 'effect': 'unknown', 'exported_by': ['gpu.kernel', 'llvm.emit_c_interface', 'llvm.linkage', 'nvvm.kernel', 'rocdl.kernel', 'spirv.entry_point_abi', 'spv.entry_point_abi'], 'free_layout': True, 'isolated': True, 'kept_by': ['llvm.noinline', 'no_inline', 'noinline'], 'neutral': ['function_type', 'llvm.noinline', 'no_inline', 'noinline', 'sym_name', 'sym_visibility'], 'operands': [0, 0], 'private': {'sym_visibility': ['"private"']}, 'results': [0, 0], 'returned_by': 'func.return'},
'func.return': {'effect': 'none', 'operands': [0], 'results': [0, 0], 'returns': True, 'terminator': True},
}
