"""Conversion of a bitboard to 49 bytes in reading order."""

from drop7.engine.bitboard import SIZE
from drop7.jit.bits import make_plane_unpacker

# write_cells(board, cells) fills a contiguous 7x7 uint8 array, inside a kernel.
write_cells = make_plane_unpacker([8 * row + column for row in range(SIZE) for column in range(SIZE)])
