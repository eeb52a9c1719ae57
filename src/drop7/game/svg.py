"""Boards as SVG, for notebooks. Discs differ in number or shape as well as in colour."""

from drop7.engine.bitboard import SIZE

_CELL_PIXELS = 36
_WIDTH, _HEIGHT = SIZE * _CELL_PIXELS, (SIZE + 2) * _CELL_PIXELS
LIGHT, DARK = "#f4f6fb", "#141926"
DISC_COLOURS = {  # digit: (fill, text colour)
    "1": ("#5ec97a", DARK),
    "2": ("#ecd24f", DARK),
    "3": ("#f29a45", DARK),
    "4": ("#cf3f4a", LIGHT),
    "5": ("#9148c9", LIGHT),
    "6": ("#58c4ea", DARK),
    "7": ("#3b5bd6", LIGHT),
}


def format_rise_clock(rise: int) -> str:
    """Return the rise clock `rise` as a caption."""
    return "rises after this drop" if rise == 1 else f"rises in {rise} drops"


def render_svg(board: str, next_disc: int | None, caption: str) -> str:
    """Return an SVG of `next_disc` and `caption`, above the 49-digit `board` and its column labels."""
    elements = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{_WIDTH}" height="{_HEIGHT}" role="img"'
        f' viewBox="0 0 {_WIDTH} {_HEIGHT}" font-family="sans-serif" text-anchor="middle"><title>{caption}</title>',
        f'<rect width="{_WIDTH}" height="{_HEIGHT}" rx="8" fill="{DARK}"/>',
        f'<text x="{_WIDTH - 8}" y="23" font-size="11" text-anchor="end" fill="{LIGHT}">{caption}</text>',
        _render_disc(str(next_disc or 0), 0, 0),
    ]
    for cell, digit in enumerate(board):
        x, y = cell % SIZE * _CELL_PIXELS, (cell // SIZE + 1) * _CELL_PIXELS
        elements.append(f'<rect x="{x + 1}" y="{y + 1}" width="34" height="34" rx="4" fill="#222a3d"/>')
        elements.append(_render_disc(digit, x, y))
    for column in range(SIZE):
        x = column * _CELL_PIXELS + _CELL_PIXELS // 2
        elements.append(f'<text x="{x}" y="{_HEIGHT - 14}" font-size="12" fill="#9aa5bd">{column + 1}</text>')
    return "".join(elements) + "</svg>"


def _render_disc(digit: str, x: int, y: int) -> str:
    if digit == "0":
        return ""
    if digit in DISC_COLOURS:
        fill, text_colour = DISC_COLOURS[digit]
        shape = f'<circle r="15" fill="{fill}"/>'
        shape += f'<text y="6" font-size="18" font-weight="bold" fill="{text_colour}">{digit}</text>'
    else:
        shape = '<circle r="15" fill="#8d95a6"/><circle r="9" fill="#6c7486"/>'
        if digit == "9":
            shape += f'<path d="M4-16-4-4 5 3-3 16M-4-4-15-1" fill="none" stroke="{DARK}" stroke-width="3"/>'
    return f'<g transform="translate({x + _CELL_PIXELS // 2} {y + _CELL_PIXELS // 2})">{shape}</g>'
