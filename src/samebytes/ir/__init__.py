"""Operations, blocks, regions and values; facts about ops; the verifier."""
