"""The render modes of the environments."""

from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
lazy from PIL import Image, ImageDraw

from drop7.engine.bitboard import CRACKED, SIZE
from drop7.game.svg import DARK, DISC_COLOURS, LIGHT

_SYMBOLS = ".1234567#+"
_CELL_PIXELS = 32
_SUPERSAMPLING = 4  # discs are drawn at this scale and then reduced, for antialiasing


def render_text(board: np.ndarray, next_disc: int, rise: int, score: int) -> str:
    """Return a status line and `board` [7, 7] as text."""
    rows = [" ".join(_SYMBOLS[cell] for cell in row) for row in board]
    return "\n".join([f"next {_SYMBOLS[next_disc]}, rise in {rise}, score {score:,}", *rows, ""])


def render_image(board: np.ndarray, next_disc: int, rise: int, score: int) -> np.ndarray:
    """Return `board` [7, 7] below the next disc, the clock and the score, as uint8 [256, 224, 3]."""
    tiles = _render_tiles()
    image = Image.new("RGB", (SIZE * _CELL_PIXELS, (SIZE + 1) * _CELL_PIXELS), DARK)
    image.paste(tiles[next_disc], (0, 0))
    for (row, column), cell in np.ndenumerate(board):
        image.paste(tiles[cell], (column * _CELL_PIXELS, (row + 1) * _CELL_PIXELS))
    caption = f"rise in {rise}   {score:,}"
    ImageDraw.Draw(image).text((image.width - 6, _CELL_PIXELS / 2), caption, LIGHT, anchor="rm", font_size=14)
    return np.array(image)


@cache
def _render_tiles() -> list[Any]:
    """Return the image of each cell value, 0-9."""
    side, tiles = _CELL_PIXELS * _SUPERSAMPLING, []
    for cell in range(CRACKED + 1):
        tile = Image.new("RGB", (side, side), DARK)
        draw, center = ImageDraw.Draw(tile), (side / 2, side / 2)
        draw.rectangle((4, 4, side - 5, side - 5), "#222a3d")
        fill, text_colour = DISC_COLOURS.get(str(cell), ("gray", None))
        if cell:
            draw.circle(center, 0.42 * side, fill)
        if text_colour:
            draw.text(center, str(cell), text_colour, anchor="mm", font_size=0.6 * side, stroke_width=1)
        if cell == CRACKED:
            draw.line(
                [(side * x, side * y) for x, y in ((0.6, 0), (0.4, 0.4), (0.6, 0.6), (0.4, 1))], DARK, 10
            )
        tiles.append(tile.reduce(_SUPERSAMPLING))
    return tiles


RENDERERS: dict[str, Callable[..., Any]] = {"ansi": render_text, "rgb_array": render_image}
