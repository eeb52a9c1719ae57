"""The policy `mcts`."""

from dataclasses import dataclass
from typing import ClassVar

from drop7.jit.dispatch import BoundKernel
from drop7.kernels.compilation import bind_planner
from drop7.kernels.policy import KernelPolicy
from drop7.mcts.closed_loop import DISC_COUNT, search_closed_loop
from drop7.mcts.open_loop import search_open_loop
from drop7.specs import boolean_field, float_field, integer_field

_CLOSED_LOOP_DEFAULTS = {"simulations": 48, "depth": 8}
_OPEN_LOOP_DEFAULTS = {"simulations": 10_000, "depth": 2}
_SAMPLES_PER_EXPANSION = 200  # if half of the moves reveal a disc
_SINGLE_MOVE_COST = 8  # it takes as long as a move in every SIMD lane


@dataclass(frozen=True, kw_only=True)
class Mcts(KernelPolicy):
    """Monte Carlo tree search, with chance nodes and expectimax backups, or as open-loop UCT."""

    name: ClassVar[str] = "mcts"

    simulations: int | None = integer_field(
        None, 1, 10_000_000, "descents of the tree; unset, 48, or 10,000 with open_loop"
    )
    open_loop: bool = boolean_field(False, "run UCT on sequences of columns, with no chance nodes")
    depth: int | None = integer_field(
        None, 1, 64, "the most moves to look ahead; unset, 8, or 2 with open_loop"
    )
    exploration: float = float_field(
        3.0, 0, 1000, "the weight of the exploration term, relative to the noise"
    )
    widening: float = float_field(4.0, 0.001, 10_000, "a move with n visits has this many outcomes times √n")
    samples: int = integer_field(28, 1, 7000, "leaf samples that a visit adds to a move with several reveals")
    seed: int = integer_field(0, 0, 2**32 - 1, "selects the samples of chance, together with the position")

    def bind_planner(self) -> BoundKernel:
        keys = {**self._get_sizes(), "exploration": self.exploration, "seed": self.seed}
        if self.open_loop:
            return bind_planner(search_open_loop, keys, None, use_disk_cache=True)
        keys |= {"widening": self.widening, "samples": self.samples}
        return bind_planner(search_closed_loop, keys, None, use_disk_cache=True)

    def estimate_cost(self) -> float:
        sizes = self._get_sizes()
        if self.open_loop:
            return sizes["simulations"] * (sizes["depth"] * _SINGLE_MOVE_COST + self.leaf.cost)
        sample_count = _SAMPLES_PER_EXPANSION + DISC_COUNT * self.samples
        return (sizes["simulations"] + 1) * sample_count * self.leaf.cost

    def _get_sizes(self) -> dict[str, int]:
        """Return the keys whose defaults depend on `open_loop`."""
        defaults = _OPEN_LOOP_DEFAULTS if self.open_loop else _CLOSED_LOOP_DEFAULTS
        return {name: getattr(self, name) or default for name, default in defaults.items()}
