"""A reference implementation of the rules that shares no code with the product.

A board is seven lists of discs, each from the bottom up.
"""

from dataclasses import dataclass, field, replace
from math import isqrt

UINT32_MODULUS = 2**32


@dataclass(frozen=True)
class Rules:
    first_drops: int = 5
    least_drops: int = 5
    level_bonus: int = 17000
    blocked_rise_pays: bool = False
    last_drop_clear_pays: bool = True

    def get_level_length(self, level):
        return max(self.first_drops + 1 - level, self.least_drops)


HARDCORE = Rules()


@dataclass(frozen=True)
class Disc:
    number: int | None  # hidden while the disc is gray
    hits_to_open: int = 0

    def __str__(self):
        return {0: str(self.number), 1: "9", 2: "8"}[self.hits_to_open]


@dataclass
class Move:
    columns: list
    rise: int
    level: int
    points: int = 0
    game_over: bool = False
    dropped: str = ""
    before_rise: str | None = None
    after_rise: str | None = None
    waves: list = field(default_factory=list)

    @property
    def board(self):
        return format_board(self.columns)


def get_cell_index(column, height):
    return 7 * (6 - height) + column


def parse_columns(board, hidden=None):
    """Return the columns of the 49-digit `board`. `hidden` maps a gray disc's cell to its number."""
    columns = [[] for _ in range(7)]
    for cell in reversed(range(49)):
        digit = int(board[cell])
        if digit >= 8:
            columns[cell % 7].append(Disc((hidden or {}).get(cell), 10 - digit))
        elif digit:
            columns[cell % 7].append(Disc(digit))
    return columns


def format_board(columns):
    cells = ["0"] * 49
    for column, discs in enumerate(columns):
        for height, disc in enumerate(discs):
            cells[get_cell_index(column, height)] = str(disc)
    return "".join(cells)


def get_row_run_length(columns, column, height):
    left = right = column
    while left > 0 and len(columns[left - 1]) > height:
        left -= 1
    while right < 6 and len(columns[right + 1]) > height:
        right += 1
    return right - left + 1


def list_locations(columns):
    """Return the column and height of every disc, in reading order."""
    return [
        (column, height)
        for height in range(6, -1, -1)
        for column in range(7)
        if height < len(columns[column])
    ]


def find_matches(columns):
    return [
        (column, height)
        for column, height in list_locations(columns)
        if columns[column][height].hits_to_open == 0
        and columns[column][height].number
        in (len(columns[column]), get_row_run_length(columns, column, height))
    ]


def run_cascade(move, reveals, after_rise):
    columns = move.columns
    while popped := find_matches(columns):
        before, cracked, revealed, numbers = format_board(columns), [], [], []
        for column, height in list_locations(columns):
            disc = columns[column][height]
            hits = sum(abs(column - x) + abs(height - y) == 1 for x, y in popped)
            if 0 < disc.hits_to_open <= hits:
                columns[column][height] = Disc(disc.number or next(reveals))
                revealed.append(get_cell_index(column, height))
                numbers.append(columns[column][height].number)
            elif disc.hits_to_open and hits:
                columns[column][height] = replace(disc, hits_to_open=1)
                cracked.append(get_cell_index(column, height))
        struck = format_board(columns)
        for column, height in popped:  # highest first
            del columns[column][height]
        depth = len(move.waves) + 1
        points = len(popped) * isqrt(49 * depth**5)
        move.points += points
        move.waves.append(
            {
                "depth": depth,
                "before": before,
                "struck": struck,
                "after": format_board(columns),
                "popped": tuple(get_cell_index(*location) for location in popped),
                "cracked": tuple(cracked),
                "revealed": tuple(revealed),
                "numbers": tuple(numbers),
                "points": points,
                "after_rise": after_rise,
            }
        )


def play_move(columns, disc, column, rise, level=1, rules=HARDCORE, reveals=(), row=(None,) * 7):
    """Return the move, or None if `column` is full. A gray without a hidden number takes the next of `reveals`."""
    if len(columns[column]) == 7:
        return None
    move, reveals = Move([list(discs) for discs in columns], rise - 1, level), iter(reveals)
    move.columns[column].append(disc)
    move.dropped = move.board
    run_cascade(move, reveals, after_rise=False)
    if not any(move.columns) and (move.rise > 0 or rules.last_drop_clear_pays):
        move.points += 70000
    if move.rise == 0 and any(len(discs) == 7 for discs in move.columns):
        move.game_over = True
        move.points += rules.level_bonus if rules.blocked_rise_pays else 0
    elif move.rise == 0:
        move.before_rise = move.board
        for discs, number in zip(move.columns, row, strict=True):
            discs.insert(0, Disc(number, 2))
        move.after_rise = move.board
        move.level += 1
        move.rise = rules.get_level_length(move.level)
        move.points += rules.level_bonus
        run_cascade(move, reveals, after_rise=True)
        if not any(move.columns):
            move.points += 70000
    move.game_over |= all(len(discs) == 7 for discs in move.columns)
    return move


def make_disc(digit, hidden=None):
    return Disc(hidden, 2) if digit == 8 else Disc(digit)


def settle_board(board):
    """Return `board` after all matching discs have popped. Opened grays show a 7."""
    move = Move(parse_columns(board), 1, 1)
    run_cascade(move, iter(lambda: 7, None), after_rise=False)
    return move.board


def xor_shift(word, shift):
    return word ^ word >> shift


def hash32(word):
    return xor_shift(
        0x846CA68B
        * xor_shift(0x7FEB352D * xor_shift(word % UINT32_MODULUS, 16) % UINT32_MODULUS, 15)
        % UINT32_MODULUS,
        16,
    )


def iterate_words(seed):
    """Yield the words of a Mulberry32 stream."""
    while True:
        seed = (seed + 0x6D2B79F5) % UINT32_MODULUS
        b = xor_shift(seed, 15) * (seed | 1) % UINT32_MODULUS
        yield xor_shift(b ^ (b + xor_shift(b, 7) * (b | 61)) % UINT32_MODULUS, 14)


def iterate_numbers(seed):
    return (1 + 7 * word // UINT32_MODULUS for word in iterate_words(seed))


def deal_seeded_disc(seed, moves_played, gray_share=0.0):
    word = hash32(seed ^ (moves_played + 1) * 0x9E3779B9 ^ 0x4E455854)
    return min(1 + 7 * word // (UINT32_MODULUS - round(gray_share * UINT32_MODULUS)), 8)


def iterate_seeded_reveals(seed, moves_played):
    return iterate_numbers(hash32(seed ^ (moves_played + 1) * 0x85EBCA6B ^ 0x5245564C))


def deal_opening(seed, gray_share):
    """Return the random opening board of the game `seed`."""
    opening_seed = hash32(seed ^ 0x4F50454E)
    words, columns = iterate_words(opening_seed), [[] for _ in range(7)]
    for drop in range(11 + 11 * next(words) // UINT32_MODULUS):
        disc, column = (
            make_disc(deal_seeded_disc(opening_seed, drop, gray_share)),
            7 * next(words) // UINT32_MODULUS,
        )
        if move := play_move(columns, disc, column, 2, reveals=iterate_seeded_reveals(opening_seed, drop)):
            columns = move.columns
    return format_board(columns)
