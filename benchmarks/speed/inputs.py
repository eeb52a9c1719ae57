"""Positions and games to time. They come from seeds that nothing was tuned on."""

from functools import cache

import drop7

FIRST_SEED = 0x5BEED000
KINDS = "opening", "crowded", "nearly dead"


@cache
def get_positions(count):
    """Return, for each of the KINDS, one position from each of `count` games of `one-move`."""
    games, samples = drop7.play_games("one-move", range(FIRST_SEED, FIRST_SEED + count)), []
    for index in range(count):
        history = drop7.Game(FIRST_SEED + index).play(games.columns(index).tolist()).history
        samples.append([history[move].before for move in (index % 5, len(history) * 3 // 4, -4 - index % 5)])
    return dict(zip(KINDS, zip(*samples, strict=True), strict=True))


def make_long_game(moves, ruleset="hardcore"):
    """Return a game of `moves` moves. It survives because the player also chooses the discs."""
    game = drop7.Game.followed(ruleset)
    while game.moves < moves:
        game.follow(*_choose_disc_and_move(game.board, min(game.rise, 5)))
    return game


@cache
def _choose_disc_and_move(board, rise):
    candidates = [drop7.Position(board, disc, rise) for disc in range(1, 8)]
    decisions = {position: _get_policy().decide(position) for position in candidates}
    position = max(candidates, key=lambda candidate: decisions[candidate].values[decisions[candidate].column])
    column = decisions[position].column
    return position.next, column, drop7.simulate(position, column, seed=0).reveals


@cache
def _get_policy():
    return drop7.policy("fast")
