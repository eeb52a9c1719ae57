"""Makes compiled code stop at a signed overflow, which LLVM otherwise takes to be impossible."""

from llvmlite import ir
from numba.core import cgutils


def trap_overflow():
    for operation in ("add", "sub", "mul"):
        setattr(ir.IRBuilder, operation, _make_trapping_emitter(operation))


def _make_trapping_emitter(operation):
    plain, checked = getattr(ir.IRBuilder, operation), getattr(ir.IRBuilder, f"s{operation}_with_overflow")

    def emit(builder, a, b, name="", flags=()):
        if "nsw" in flags:
            builder.call(
                _get_trap_function(builder.function), [builder.extract_value(checked(builder, a, b), 1)]
            )
        return plain(builder, a, b, name)

    return emit


def _get_trap_function(caller):
    """A function of its own, since a branch in the caller would break the loops that Numba is building."""
    module, trap_type = caller.module, ir.FunctionType(ir.VoidType(), [cgutils.bool_t])
    trap = cgutils.get_or_insert_function(module, trap_type, f"trap.{caller.name}")
    if trap.is_declaration:
        trap.linkage = "internal"
        builder = ir.IRBuilder(trap.append_basic_block())
        with builder.if_then(trap.args[0]):
            cgutils.printf(builder, f"signed overflow in {caller.name[:80]}\n")
            exit_type = ir.FunctionType(ir.VoidType(), [cgutils.int32_t])
            builder.call(cgutils.get_or_insert_function(module, exit_type, "exit"), [cgutils.int32_t(1)])
        builder.ret_void()
    return trap
