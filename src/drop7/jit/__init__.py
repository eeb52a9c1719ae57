"""Numba and LLVM extensions: decorators, SIMD types, records and indirect calls. No game logic."""

from numba.core import event

from drop7.jit.interrupts import InterruptGuard

event.register("numba:compiler_lock", InterruptGuard())
