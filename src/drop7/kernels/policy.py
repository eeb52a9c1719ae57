"""`KernelPolicy`: the base of the policies that run a compiled planner."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from math import nan
from typing import Any, ClassVar

from drop7.engine.batch import BATCH
from drop7.engine.bitboard import SIZE, unpack_board
from drop7.errors import Drop7Error, SearchError
from drop7.evaluators.base import LeafEvaluator
from drop7.evaluators.learned import Learned
from drop7.game.position import Position, validate_position
from drop7.game.rulesets import Ruleset
from drop7.jit.control import raise_if_cancelled
from drop7.jit.decorators import kernel
from drop7.jit.dispatch import BoundKernel, call_kernel
from drop7.jit.guards import call_with_handler, get_stack_address
from drop7.jit.records import Record, allocate_record, get_address
from drop7.kernels.context import WORKSPACE, UsageError, write_state
from drop7.kernels.control import poll_limits
from drop7.kernels.moves import play_slots
from drop7.kernels.reporting import NODE_LOG
from drop7.kernels.state import State, get_legal_mask, load_state
from drop7.kernels.tree import RecordedTree
from drop7.planners.base import Policy, View, resolve_terminal_value, terminal_field
from drop7.planners.deadline import max_ms_field
from drop7.planners.decision import Decision, Details, Explanation
from drop7.planners.inspection import TreeNode
from drop7.planners.mirroring import orient_columns
from drop7.planners.request import REQUEST
from drop7.runtime.cancellation import CancelFlag
from drop7.specs import spec_field

DEFAULT_TERMINAL_VALUE = -1_000_000

_MAX_LATE_WORK = 1000  # that a planner may do past `max_ms` if it never calls is_time_up


@dataclass(frozen=True)
class VisitCounts(Details):
    """The details of a compiled planner that reports visits.

    Attributes:
        visits: The visit count of each column.
    """

    kind: ClassVar[str] = "tree"

    visits: tuple[int, ...]

    def summarize(self) -> dict[str, Any]:
        return super().summarize() | self.as_dict()

    def explain(self, decision: Decision) -> Explanation:
        table = {"visits": [f"{count:,}" for count in self.visits]}
        return Explanation(table, super().explain(decision).notes)


@dataclass(frozen=True, kw_only=True)
class KernelPolicy(Policy):
    """A policy that runs a function written against `drop7.kernels`. A subclass implements `bind_planner`."""

    view: ClassVar[View | None] = "tree"

    leaf: LeafEvaluator = spec_field("leaf", Learned(), "values the states at which the search stops")
    terminal: float | None = terminal_field(DEFAULT_TERMINAL_VALUE)
    max_ms: int | None = max_ms_field()

    @property
    def planner_name(self) -> str:
        """The planner's name in error messages."""
        return self.name

    def bind_planner(self) -> BoundKernel:
        """Return `compilation.bind_planner` of this policy's function and keys."""
        raise NotImplementedError

    def build_kernel(self, rules: Ruleset) -> BoundKernel:
        workspace = allocate_record(
            WORKSPACE,
            terminal_value=resolve_terminal_value(self.terminal, self.leaf, DEFAULT_TERMINAL_VALUE),
            disc_probabilities=[0, *[(1 - rules.gray_probability) / SIZE] * SIZE, rules.gray_probability],
            has_levels=rules.has_levels,
            has_time_limit=self.max_ms is not None,
        )
        workspace["batch"]["rules"], workspace["address"] = rules.pack_rules(), get_address(workspace)
        for field in ("next", "rise", "level"):  # a leaf also reads the unused slots in a group of eight
            workspace["batch"][field] = 1
        kernels = {
            "planner": self.bind_planner(),
            "leaf": self.leaf.build_kernel(rules),
            "play": BoundKernel(play_slots, workspace, BATCH),
            "poll": BoundKernel(poll_limits, workspace, BATCH),
            "run": BoundKernel(_run_planner, workspace, REQUEST),
        }
        for field, bound_kernel in kernels.items():
            workspace[field] = bound_kernel.pointer
        handler = partial(_raise_search_error, self.planner_name, rules, workspace)
        workspace["error_handler"] = id(handler)
        return BoundKernel(_decide, workspace, REQUEST, keep_alive=(kernels, handler))

    def read_details(self, context: Record, flipped: bool) -> Details | None:
        visits = context["visits"].tolist()
        return VisitCounts(tuple(orient_columns(visits, flipped))) if any(visits) else None

    def expand_tree(
        self, position: Position, path: Sequence[int] = (), cancel: CancelFlag | None = None
    ) -> TreeNode:
        """Search `position` again, and return one of the nodes that the planner passes to `record_node`.

        Args:
            position: The position at the root.
            path: The child indices that lead from the root to the node.
            cancel: A flag with which another thread can stop the search.

        Returns:
            The node, with its direct children.

        Raises:
            InputError: `path` leads to no node, or the planner records no tree.
        """
        context: Any = self._create_context(validate_position(position).ruleset)
        context.node_log = log = allocate_record(NODE_LOG)  # an interrupted search outlives this call
        context.search["node_log"] = get_address(log)
        flipped = context.decide(position, cancel, lambda _, flipped: flipped).details
        return RecordedTree(log["nodes"][: log["count"]], flipped, position.ruleset.has_levels).expand(path)


@kernel
def _decide(workspace: Record, request: Record, count: int) -> None:
    workspace.cancel, workspace.deadline = request.cancel, request.deadline
    workspace.stack_base = get_stack_address()
    for slot in range(count):
        call_with_handler(workspace.run, request, slot, workspace.error_handler)


@kernel
def _run_planner(workspace: Record, request: Record, slot: int) -> None:
    """Run the planner on one slot of `request`, validate its result, and write that to the slot."""
    root = load_state(request, slot)
    write_state(workspace.root, root)
    workspace.work = workspace.next_poll_work = workspace.late_work = 0
    workspace.abort_time = workspace.incomplete = 0
    for column in range(SIZE):
        workspace.values[column], workspace.visits[column], workspace.depths[column] = nan, 0, 0

    call_kernel(workspace.planner, workspace, 1)

    raise_if_cancelled(workspace.cancel)
    workspace.error_value = workspace.column
    if not 0 <= workspace.column < SIZE:
        raise UsageError("returned column {value}, which is not in the range 0-6")
    if not get_legal_mask(root) >> workspace.column & 1:
        raise UsageError("returned the full column {value}")
    if workspace.late_work > _MAX_LATE_WORK and not workspace.polls_time:
        raise UsageError("ran past max_ms without calling is_time_up(context)")
    request.column[slot], request.depth[slot] = workspace.column, workspace.depths[workspace.column]
    request.work[slot], request.incomplete[slot] = workspace.work, workspace.incomplete
    for column in range(SIZE):
        request.values[slot, column] = workspace.values[column]


def _raise_search_error(name: str, rules: Ruleset, workspace: Record, error: BaseException) -> None:
    """Raise a planner's `error` as a SearchError that names the position. Cancellation and leaf errors pass."""
    if isinstance(error, Drop7Error) or not isinstance(error, Exception | SystemExit):
        raise error
    root = State(*workspace["root"].tolist())
    position = Position.from_trusted(unpack_board(root[:4]), root.next, root.rise, rules, root.level)
    if isinstance(error, UsageError):
        state = State(*workspace["error_state"].tolist())
        mistake = str(error).format(state=state, value=workspace["error_value"])
        raise SearchError(f"the planner {name} {mistake}, while deciding {position}") from None
    message = f"{type(error).__name__}: {error}".removesuffix(": ")
    raise SearchError(f"the planner {name} raised {message}, while deciding {position}") from error
