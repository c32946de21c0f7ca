OPS = {
'bufferization.alloc_tensor': {'effect': 'ordered', 'operands': [0], 'results': [1, 1]},
'bufferization.clone': {'effect': 'write', 'operands': [1, 1], 'results': [1, 1]},
'bufferization.dealloc': {'effect': 'unknown', 'operands': [0], 'results': [0]},
'bufferization.dealloc_tensor': {'effect': 'unknown', 'operands': [1, 1], 'results': [0, 0], 'takes_buffer': True, 'views_memory': True},
'bufferization.materialize_in_destination': {'effect': 'unknown', 'operands': [2, 2], 'results': [0, 1], 'takes_buffer': True},
'bufferization.to_buffer': {'effect': 'none', 'operands': [1, 1], 'results': [1, 1], 'takes_buffer': True, 'views_memory': True},
'bufferization.to_memref': {'takes_buffer': True, 'views_memory': True},
'bufferization.to_tensor': {'effect': 'read', 'operands': [1, 1], 'results': [1, 1], 'views_memory': True},
}
