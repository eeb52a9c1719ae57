"""The rules as kernels: the bitboard, the move kernel and the random generators. No text and no files."""
