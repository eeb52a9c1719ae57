"""A user's `@planner` function, written against `drop7.kernels`, as a policy."""

from dataclasses import dataclass
from typing import Any, ClassVar

from drop7.errors import InputError
from drop7.external.python.spec import Function, FunctionSpec
from drop7.jit.dispatch import BoundKernel
from drop7.kernels.compilation import bind_planner, is_planner
from drop7.kernels.policy import KernelPolicy
from drop7.specs import boolean_field

_NOMINAL_EVALUATION_COUNT = 200  # for `cost`, since the planner's own is unknown


@dataclass(frozen=True, kw_only=True)
class CompiledPolicy(KernelPolicy, FunctionSpec):
    """Your own Numba planner, decorated with drop7.kernels.planner. mine.py:NAME is short for it."""

    name: ClassVar[str] = "compiled"
    argument_names: ClassVar[tuple[str, ...]] = ("context", "state")
    has_unbounded_cost: ClassVar[bool] = True

    mirror: bool = boolean_field(True, "pass a board and its mirror image in the same orientation")

    @classmethod
    def select_class(cls, function: Function) -> Any:
        if not is_planner(function):
            raise InputError(f"{cls.name} needs a function that is decorated with drop7.kernels.planner")
        return cls

    @property
    def mirrors(self) -> bool:  # type: ignore[override]
        return self.mirror

    @property
    def planner_name(self) -> str:
        return self.function_name

    def bind_planner(self) -> BoundKernel:
        # The disk cache's digest covers our own code, but not all that users' code can refer to, such as classes.
        return bind_planner(self.load_function(), self.get_key_values(), self.function, use_disk_cache=False)

    def estimate_cost(self) -> float:
        return _NOMINAL_EVALUATION_COUNT * self.leaf.cost
