"""Operations, blocks, regions and values; typed views of them; facts about ops; the verifier.

Every format reads into this and writes from it. It imports only `errors` and `files`.
"""
