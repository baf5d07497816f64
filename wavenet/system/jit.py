"""Writing loops over matrices in Python, and compiling them for this CPU with LLVM.

numba takes most of a second to start, and many to compile. This takes a tenth, so a kernel can be
made anew for each shape. Python's own loops run while it is written, and so unroll.
"""

from __future__ import annotations

import ctypes
import os
import time
from typing import Any, Callable, Iterator

import numpy as np
from llvmlite import binding, ir

from wavenet.system.arrays import VECTOR_SIZE

_INTEGER = ir.IntType(64)
_VECTOR = ir.VectorType(ir.FloatType(), VECTOR_SIZE)
_INDEX = ir.IntType(32)


def _intrinsic(builder: ir.IRBuilder, name: str, result: ir.Type, *operands: ir.Value) -> ir.Value:
    kind = ir.FunctionType(result, [operand.type for operand in operands])
    function = builder.module.globals.get(name) or ir.Function(builder.module, kind, name)
    return builder.call(function, operands)


class Value:
    """An integer or a vector of floats, in the code that is being written."""

    def __init__(self, builder: ir.IRBuilder, value: ir.Value) -> None:
        self.builder = builder
        self.ir = value

    def _operand(self, other: Value | float) -> ir.Value:
        if isinstance(other, Value):
            return other.ir
        return _INTEGER(other) if self.ir.type == _INTEGER else _VECTOR(float(np.float32(other)))

    def _apply(self, name: str, other: Value | float) -> Value:
        emit = getattr(self.builder, name if self.ir.type == _INTEGER else f"f{name}")
        return Value(self.builder, emit(self.ir, self._operand(other)))

    def __add__(self, other: Value | float) -> Value:
        return self._apply("add", other)

    def __sub__(self, other: Value | float) -> Value:
        return self._apply("sub", other)

    def __mul__(self, other: Value | float) -> Value:
        return self._apply("mul", other)

    def __truediv__(self, other: Value) -> Value:
        return self._apply("div", other)

    def constant(self, number: float) -> Value:
        return Value(self.builder, self._operand(number))

    def times_plus(self, factor: Value | float, term: Value | float) -> Value:
        """Return self x factor + term, as one instruction where the CPU has it."""
        operands = [self.ir, self._operand(factor), self._operand(term)]
        fused = _intrinsic(self.builder, f"llvm.fmuladd.v{VECTOR_SIZE}f32", _VECTOR, *operands)
        return Value(self.builder, fused)

    def unless(self, comparison: str, limit: Value | float, instead: Value | float) -> Value:
        """Return this value, or `instead` where it compares so with `limit`. NaN stays NaN."""
        builder = self.builder
        compare = builder.icmp_signed if self.ir.type == _INTEGER else builder.fcmp_ordered
        holds = compare(comparison, self.ir, self._operand(limit))
        return Value(builder, builder.select(holds, self._operand(instead), self.ir))

    def zeroed_if_negative(self, integer: Value) -> Value:
        is_negative = self.builder.icmp_signed("<", integer.ir, _INTEGER(0))
        return Value(self.builder, self.builder.select(is_negative, _VECTOR(None), self.ir))


class Array:
    """Rows of `width` elements. Indexing gives the vector of floats that starts there."""

    def __init__(self, builder: ir.IRBuilder, pointer: ir.Value, width: int) -> None:
        self._builder = builder
        self._pointer = pointer
        self.width = width

    def from_row(self, row: Value | int) -> Array:
        return Array(self._builder, self._address(row, 0), self.width)

    def from_column(self, column: Value | int) -> Array:
        return Array(self._builder, self._address(0, column), self.width)

    def integer(self, row: Value | int, column: int = 0) -> Value:
        return Value(self._builder, self._builder.load(self._address(row, column)))

    def splat(self, row: Value | int, column: Value | int) -> Value:
        """Return one float in every element."""
        builder, empty = self._builder, _VECTOR(ir.Undefined)
        one = builder.insert_element(empty, builder.load(self._address(row, column)), _INDEX(0))
        return Value(
            builder, builder.shuffle_vector(one, empty, ir.VectorType(_INDEX, VECTOR_SIZE)(None))
        )

    def prefetch(self, row: Value | int, columns: int) -> None:
        """Start to fetch the first columns of a row into the cache. It may be out of bounds."""
        builder, pointer = self._builder, ir.IntType(8).as_pointer()
        for column in range(0, columns, VECTOR_SIZE):
            address = builder.bitcast(self._address(row, column), pointer)
            _intrinsic(
                builder, "llvm.prefetch.p0i8", ir.VoidType(), address, *map(_INDEX, (0, 2, 1))
            )

    def note_the_time(self, row: Value | int, column: int) -> None:
        """Store the time of day in two integers: seconds and nanoseconds. Windows stores none."""
        if hasattr(time, "CLOCK_REALTIME"):
            place = self._address(row, column)
            _intrinsic(self._builder, "clock_gettime", _INDEX, _INDEX(time.CLOCK_REALTIME), place)

    def __getitem__(self, index: tuple[Value | int, Value | int]) -> Value:
        return Value(self._builder, self._builder.load(self._vector_at(*index), align=4))

    def __setitem__(self, index: tuple[Value | int, Value | int], vector: Value) -> None:
        self._builder.store(vector.ir, self._vector_at(*index), align=4)

    def _vector_at(self, row: Value | int, column: Value | int) -> ir.Value:
        return self._builder.bitcast(self._address(row, column), _VECTOR.as_pointer())

    def _address(self, row: Value | int, column: Value | int) -> ir.Value:
        pointer = self._pointer
        for offset in (row * self.width, column):
            if isinstance(offset, Value) or offset:
                step = offset.ir if isinstance(offset, Value) else _INTEGER(offset)
                pointer = self._builder.gep(pointer, [step])
        return pointer


class Kernel:
    """A function of contiguous arrays. Declare them in order, write its loops, and `compile` it."""

    def __init__(self) -> None:
        binding.initialize_native_target()
        binding.initialize_native_asmprinter()
        # numba's switches, so that one setting holds for the sampler and for this.
        cpu = os.environ.get("NUMBA_CPU_NAME")
        features = os.environ.get("NUMBA_CPU_FEATURES", "")
        if cpu is None:
            cpu, features = binding.get_host_cpu_name(), binding.get_host_cpu_features().flatten()
        target = binding.Target.from_triple(binding.get_process_triple())
        self._machine = target.create_target_machine(cpu, features, jit=True)
        self._has_wide_registers = "+avx512f" in features.split(",")

        kind = ir.FunctionType(ir.VoidType(), [_INTEGER.as_pointer()])
        self._function = ir.Function(ir.Module(), kind, "kernel")
        self._builder = ir.IRBuilder(self._function.append_basic_block())
        self._dtypes: list[Any] = []

    def array(self, width: int, dtype: Any = np.float32) -> Array:
        """Declare the next argument, of float32 or int64."""
        address = Array(self._builder, self._function.args[0], 1).integer(len(self._dtypes))
        self._dtypes.append(dtype)
        element = _INTEGER if dtype == np.int64 else ir.FloatType()
        return Array(self._builder, self._builder.inttoptr(address.ir, element.as_pointer()), width)

    def range(self, start: Value | int, stop: Value | int, step: int = 1) -> Iterator[Value]:
        """Yield the counter once, for the body of the loop to be written."""
        for counter, _ in self._loop(start, stop, step, []):
            yield counter

    def _loop(
        self, start: Value | int, stop: Value | int, step: int, carried: list[Value]
    ) -> Iterator[tuple[Value, list[Value]]]:
        """Write a loop that runs at least once. Its body replaces the values in `carried`."""
        builder = self._builder
        first, last = (
            each.ir if isinstance(each, Value) else _INTEGER(each) for each in (start, stop)
        )
        before, body = builder.block, builder.append_basic_block()
        builder.branch(body)
        builder.position_at_end(body)
        entering = [first, *(value.ir for value in carried)]
        phis = [builder.phi(value.type) for value in entering]
        counter, *carried[:] = (Value(builder, phi) for phi in phis)
        yield counter, carried
        following = counter + step
        for phi, initial, value in zip(phis, entering, [following, *carried]):
            phi.add_incoming(initial, before)
            phi.add_incoming(value.ir, builder.block)
        after = builder.append_basic_block()
        builder.cbranch(builder.icmp_signed("<", following.ir, last), body, after)
        builder.position_at_end(after)

    def add_product(
        self,
        out: Array,
        left: Array,
        right: Array,
        rows: int,
        depth: Value | int,
        transpose_left: bool = False,
        replace: bool = False,
    ) -> None:
        """Add left [rows, depth] @ right [depth, out.width] to `out`. The rows are a multiple of 4.

        A tile of sums stays in registers, and each is added in order, whatever the tile.
        """
        max_vectors, max_sums = (4, 24) if self._has_wide_registers else (1, 6)
        vectors = max(n for n in range(1, max_vectors + 1) if not out.width % (n * VECTOR_SIZE))
        height = max(n for n in (4, 6, 8) if not rows % n and n * vectors <= max_sums)
        tile = [(i, j * VECTOR_SIZE) for i in range(height) for j in range(vectors)]
        for column in self.range(0, out.width, vectors * VECTOR_SIZE):
            panel = right.from_column(column)
            for row in self.range(0, rows, height):
                own = left.from_column(row) if transpose_left else left.from_row(row)
                sums = [Value(self._builder, _VECTOR(None))] * len(tile)
                for k, _ in self._loop(0, depth, 1, sums):
                    at_k = own.from_row(k) if transpose_left else own.from_column(k)
                    lefts = [
                        at_k.splat(*((0, i) if transpose_left else (i, 0))) for i in range(height)
                    ]
                    rights = {j: panel[k, j] for _, j in tile[:vectors]}
                    sums[:] = [lefts[i].times_plus(rights[j], s) for (i, j), s in zip(tile, sums)]
                corner = out.from_row(row).from_column(column)
                for index, total in zip(tile, sums):
                    corner[index] = total if replace else corner[index] + total

    def compile(self) -> Callable[..., None]:
        """Return the function. It releases the GIL, and checks no bounds."""
        self._builder.ret_void()
        module = binding.parse_assembly(str(self._function.module))
        engine = binding.create_mcjit_compiler(module, self._machine)
        engine.finalize_object()
        function = ctypes.CFUNCTYPE(None, ctypes.c_void_p)(engine.get_function_address("kernel"))
        dtypes = self._dtypes

        def call(*arrays: np.ndarray, _owner: Any = engine) -> None:
            assert [array.dtype for array in arrays] == dtypes
            assert all(array.flags.c_contiguous for array in arrays)
            function((ctypes.c_int64 * len(arrays))(*(array.ctypes.data for array in arrays)))

        return call
