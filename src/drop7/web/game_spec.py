"""The game spec: the JSON from which a game is rebuilt. Browsers send it, and the library stores it."""

from itertools import takewhile
from typing import Annotated, Any, NamedTuple, Self

from pydantic import Field, field_validator

from drop7.engine.reveals import MAX_REVEALS
from drop7.errors import InputError
from drop7.formats.record_reader import parse_game
from drop7.formats.rounds import get_gauntlet
from drop7.game.game import Game, draw_fresh_seed
from drop7.game.outcome import Correction, Outcome
from drop7.game.script import Script
from drop7.web.limits import check_move_count
from drop7.web.schemas import Json, Schema


class FollowedMove(Schema):
    """A move that was seen elsewhere. `corrected_board` makes it a `Correction`, with the two fields after it."""

    disc: int
    column: int
    reveals: Annotated[list[int], Field(max_length=MAX_REVEALS)] = Field(default_factory=list)
    corrected_board: str | None = None
    corrected_rise: int | None = None
    game_over: bool = False

    @classmethod
    def from_outcome(cls, outcome: Outcome) -> Self:
        """Return the move that reproduces `outcome`."""
        reveals = [number or 0 for number in takewhile(bool, outcome.reveals)]
        move = cls(disc=outcome.disc, column=outcome.column, reveals=reveals)
        if correction := outcome.correction:
            move.corrected_board, move.corrected_rise = correction.board, correction.rise
            move.game_over = correction.game_over
        return move

    def apply(self, game: Game) -> Outcome:
        """Add this move to `game`, and return its outcome. Raises MissingReveal if `reveals` is too short."""
        correction = None
        if self.corrected_board is not None:
            correction = Correction(self.corrected_board, self.game_over, rise=self.corrected_rise)
        return game.follow(self.disc, self.column, self.reveals, correction)


class ScriptSpec(Schema):
    """The `Script` of an uploaded Sequence or round file, and the title under which it is listed."""

    title: Annotated[str, Field(max_length=200)]
    discs: list[int]
    rows: list[list[int | None]]
    under_discs: list[int | None]


class ReplayedGame(NamedTuple):
    """A game at its last move, and the disc to drop, which `game.next` lacks after a followed move."""

    game: Game
    next_disc: int | None


class GameSpec(Schema):
    """A game, in one of these forms. `ruleset`, `board`, `rise` and `level` are the opening of all but the first.

    - `record`: a recorded game.
    - `columns`, dealt from `seed` (a fresh one if null), from the built-in `round`, or from `script`.
    - `followed` moves. With a `seed`, `columns` continue them: that is an imported game played on.
    """

    ruleset: str = "hardcore"
    board: str | None = None
    rise: int | None = None
    level: int | None = None
    seed: int | str | None = None
    round: str | None = None
    script: ScriptSpec | None = None
    followed: list[FollowedMove] | None = None
    columns: list[int] = Field(default_factory=list)
    record: Json | None = None

    @field_validator("columns", "followed", "record", mode="before")
    @classmethod
    def _check_length(cls, value: Any) -> Any:
        check_move_count(value.get("columns") if isinstance(value, dict) else value)
        return value

    def build_game(self) -> Game:
        """Return the game after its last move. Raises InputError if the spec or a move is invalid."""
        return self.replay_game().game

    def replay_game(self) -> ReplayedGame:
        """Return `build_game()` with its next disc."""
        opening: Json = {"board": self.board, "rise": self.rise, "level": self.level}
        if self.record is not None:
            return ReplayedGame(parse_game(self.record), None)
        if self.followed is None:
            game = Game(self.seed, self.ruleset, script=self._build_script(), **opening).play(self.columns)
            return ReplayedGame(game, game.next)
        game = Game.followed(self.ruleset, **opening)
        for number, move in enumerate(self.followed, 1):
            try:
                move.apply(game)
            except InputError as error:
                raise InputError(f"move {number:,} does not follow from this opening: {error}") from None
        if self.seed is None or game.game_over:
            return ReplayedGame(game, None)
        level = game.level if game.ruleset.has_levels else None
        continuation = Game(self.seed, game.ruleset, board=game.board, rise=game.rise, level=level)
        for outcome in continuation.play(self.columns).history:
            FollowedMove.from_outcome(outcome).apply(game)
        return ReplayedGame(game, continuation.next)

    def normalize(self, game: Game) -> Self:
        """Return this spec with the versioned ruleset id and the drawn seed of `game`, which it built."""
        seed = game.seed if self.followed is None else self.seed
        return self.model_copy(update={"ruleset": game.ruleset.id, "seed": seed})

    def convert(self, is_followed: bool) -> GameSpec:
        """Return the same moves in a form that can go on: by `followed` moves, or else by `columns`."""
        game = self.build_game()
        if not is_followed and self.record is None and self.followed is None:
            return self
        return GameSpec(
            ruleset=game.ruleset.id,
            board=game.opening_board,
            rise=game.opening_rise,
            level=game.opening_level if game.ruleset.has_levels else None,
            followed=[FollowedMove.from_outcome(outcome) for outcome in game.history],
            seed=None if is_followed else draw_fresh_seed(),
        )

    def get_script_title(self) -> str | None:
        """Return the name of the round or file that deals this game, if any."""
        if self.round is not None:
            return get_gauntlet(self.round).name
        return self.script.title if self.script else None

    def _build_script(self) -> Script | None:
        if self.round is not None:
            return get_gauntlet(self.round).script
        return Script(self.script.discs, self.script.rows, self.script.under_discs) if self.script else None
