"""A Numba pipeline for functions that only compiled code calls.

Numba optimizes every function at -O3 and emits machine code for it, although each caller links the function's IR
and optimizes it again. A kernel has about a hundred helpers, several calls deep, so this pipeline stops at the IR.
"""

from typing import Any

from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler

# Their loops run about 8% slower unless each function is simplified before it is inlined.
_PRESIMPLIFIED_MODULES = {
    f"drop7.network.embedding.{name}" for name in ("backward", "features", "forward", "probes")
}
# By function and argument types. Numba would compile a function again for callers with other options.
_results: dict[tuple[Any, ...], Any] = {}


class _LinkOnlyLibrary(JITCodeLibrary):
    runs_function_passes = False

    def _optimize_functions(self, module: Any) -> None:
        module.data_layout = self._codegen._data_layout
        if self.runs_function_passes:
            super()._optimize_functions(module)

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True


class LinkOnlyCompiler(Compiler):
    """Compiles a function to LLVM IR, for callers to link."""

    def compile_extra(self, function: Any) -> Any:
        """Return the compile result of `function`. Its entry point is only a lookup key."""
        key = function, tuple(self.state.args)
        if key not in _results:
            context = self.state.targetctx
            self.state.library = _LinkOnlyLibrary(context.codegen(), function.__qualname__)
            self.state.library.runs_function_passes = function.__module__ in _PRESIMPLIFIED_MODULES
            self.state.flags.no_compile = self.state.flags.no_cpython_wrapper = True
            result = (
                super().compile_extra(function)._replace(entry_point=object().__dir__)
            )  # any unique built-in
            context.insert_user_function(result.entry_point, result.fndesc, [result.library])
            _results[key] = result
        return _results[key]._replace(metadata={})  # each dispatcher writes its timers there
