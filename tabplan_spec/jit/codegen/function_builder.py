"""Builds one LLVM function: its variables, its memory, its lists, and its early return on a fault."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from llvmlite import ir
from numba.core import cgutils
from numba.core.registry import cpu_target

from tabplan_spec.jit.codegen import runtime
from tabplan_spec.jit.programs import DETAILS, DRAW_COUNT, FAULT, FAULT_NODE, HEAP, WORD, WORK_LIMIT
from tabplan_spec.spec.expressions.datatypes import BOOL, FLOAT, Scalar, Text, Type

Value = Any
BIT, REAL = ir.IntType(1), ir.DoubleType()
LIST = ir.LiteralStructType([WORD, WORD])
"""Where the items are, in words from the start of memory, and their number. Only `address` gets at them."""
SUBROUTINE = ir.FunctionType(WORD, [WORD.as_pointer()] * 7)
"""It takes what its entry was given and then the entry's frame, and returns FAULT or 0."""
RESULT, NAMED_STEPS, STEP_SIZE = 3, 5, 3
"""A frame holds three counters, the result of the last subroutine, and each named step's flag and value."""


def held_as(kind: Type) -> ir.Type:
    return BIT if kind is BOOL else REAL if kind is FLOAT else WORD if isinstance(kind, Scalar | Text) else LIST


def width(kind: Type) -> int:
    """The words that a value takes in memory."""
    return 2 if held_as(kind) is LIST else 1


class FunctionBuilder:
    def __init__(self, function: ir.Function, library: Any, frame_size: int = 0) -> None:
        """An entry that calls subroutines needs a `frame_size`: the words that it shares with them."""
        self.function, self.library = function, library
        self.memory, self.state, self.action, self.out, self.source, self.totals, *given = function.args
        self.code = ir.IRBuilder(function.append_basic_block())
        self.variables: list[Value] = []
        """All but the three below, which count what was spent, and have no bearing on any result."""
        self.frame = given[0] if given else None
        if frame_size:
            self.frame = self.code.alloca(WORD, frame_size)
            cgutils.memset(self.code, self.frame, WORD(8 * frame_size), 0)
        counters = [self.word_at(each, self.frame) if self.frame else self.code.alloca(WORD) for each in range(RESULT)]
        self.top, self.work, self.draws = counters
        if not given:
            for counter, first in zip(counters, (self.read(HEAP), self.read(WORK_LIMIT), WORD(0)), strict=True):
                self.code.store(first, counter)
        self.failure = function.append_basic_block()
        with self.code.goto_block(self.failure):
            self.write(DRAW_COUNT, self.code.load(self.draws))
            self.code.ret(WORD(FAULT))
        body = function.append_basic_block()
        self.code.branch(body)
        self.code.position_at_end(body)

    def variable(self, held: ir.Type) -> Value:
        """It is zero when the function starts."""
        with self.code.goto_entry_block():
            variable = self.code.alloca(held)
            self.code.store(held(None), variable)
        self.variables.append(variable)
        return variable

    def in_frame(self, offset: int, held: ir.Type) -> Value:
        return self.code.bitcast(self.word_at(offset, self.frame), held.as_pointer())

    def call_checked(self, function: ir.Function, arguments: list[Value]) -> Value:
        """Call another function of the program, and pass on its fault."""
        status = self.code.call(function, arguments)
        with self.code.if_then(self.compare("==", status, WORD(FAULT)), likely=False):
            self.code.branch(self.failure)
        return status

    def word_at(self, offset: int | Value, base: Value = None) -> Value:
        return self.code.gep(base or self.memory, [WORD(offset) if isinstance(offset, int) else offset])

    def read(self, offset: int | Value) -> Value:
        return self.code.load(self.word_at(offset))

    def write(self, offset: int | Value, value: Value) -> None:
        self.put(self.word_at(offset), value)

    def get(self, address: Value, kind: Type) -> Value:
        if kind is BOOL:
            return self.code.trunc(self.code.load(address), BIT)
        return self.code.load(self.code.bitcast(address, held_as(kind).as_pointer()), align=8)

    def put(self, address: Value, value: Value) -> None:
        value = self.code.zext(value, WORD) if value.type == BIT else value
        self.code.store(value, self.code.bitcast(address, value.type.as_pointer()), align=8)

    def listed(self, offset: Value, length: Value) -> Value:
        return cgutils.make_anonymous_struct(self.code, [offset, length], LIST)

    def length(self, items: Value) -> Value:
        return self.code.extract_value(items, 1)

    def offset(self, items: Value, position: Value, kind: Type) -> Value:
        return self.code.add(self.code.extract_value(items, 0), self.code.mul(position, WORD(width(kind))))

    def address(self, items: Value, position: Value, kind: Type) -> Value:
        return self.word_at(self.offset(items, position, kind))

    def item(self, items: Value, position: Value, kind: Type) -> Value:
        return self.get(self.address(items, position, kind), kind)

    def as_reals(self, items: Value) -> tuple[Value, Value]:
        """A list of floats as a helper takes it: a pointer and a length."""
        return self.address(items, WORD(0), FLOAT), self.length(items)

    def compare(self, symbol: str, a: Value, b: Value) -> Value:
        return (self.code.fcmp_ordered if a.type == REAL else self.code.icmp_signed)(symbol, a, b)

    def convert(self, value: Value, held: Value) -> Value:
        if value.type == BIT:
            value = self.code.zext(value, WORD)
        if value.type == held:
            return value
        return self.code.sitofp(value, REAL) if held == REAL else self.code.fptosi(value, WORD)

    def spend(self, steps: Value, node_number: int) -> None:
        left = self.code.sub(self.code.load(self.work), steps)
        self.code.store(left, self.work)
        self.require(self.compare(">=", left, WORD(0)), node_number, self.code.sub(self.read(WORK_LIMIT), left))

    def allocate(self, length: Value, kind: Type, node_number: int) -> Value:
        """Memory for a list, until the call returns. The heap has two words for each step that may be spent."""
        self.spend(length, node_number)
        items = self.listed(self.code.load(self.top), length)
        self.code.store(self.offset(items, length, kind), self.top)
        return items

    def require(self, test: Value, node_number: int, *details: Value) -> None:
        with cgutils.if_unlikely(self.code, self.code.not_(test)):
            self.fail(node_number, *details)

    def fail(self, node_number: int, *details: Value) -> None:
        self.write(FAULT_NODE, WORD(node_number + 1))
        for position, detail in enumerate(details):
            self.write(DETAILS + position, detail)
        self.code.branch(self.failure)

    def increase(self, variable: Value, amount: Value) -> Value:
        """Returns what the variable was."""
        before = self.code.load(variable)
        self.code.store(self.code.add(before, amount), variable)
        return before

    def counter(self) -> Value:
        """A variable that is zero from here."""
        variable = self.variable(WORD)
        self.code.store(WORD(0), variable)
        return variable

    @contextmanager
    def loop(self, count: Value) -> Iterator[Value]:
        counter = self.counter()
        head, body, end = (self.function.append_basic_block() for _ in range(3))
        self.code.branch(head)
        self.code.position_at_end(head)
        position = self.increase(counter, WORD(1))
        self.code.cbranch(self.code.icmp_signed("<", position, count), body, end)
        self.code.position_at_end(body)
        yield position
        self.code.branch(head)
        self.code.position_at_end(end)

    def call(self, helper: Any, *arguments: Value, inline: bool = True) -> Value:
        compiled, context = runtime.compiled(helper), cpu_target.target_context
        self.library.add_linking_library(compiled.library)
        wanted = map(context.get_value_type, compiled.signature.args)
        cast = [self.code.bitcast(argument, held) for argument, held in zip(arguments, wanted, strict=True)]
        _, result = context.call_internal_no_propagate(self.code, compiled.fndesc, compiled.signature, cast)
        if not inline:
            made = next(each for each in reversed(self.code.block.instructions) if isinstance(each, ir.CallInstr))
            made.attributes.add("noinline")
        return result

    def intrinsic(self, name: str, *arguments: Value) -> Value:
        signature = ir.FunctionType(REAL, [REAL] * len(arguments))
        return self.code.call(self.function.module.declare_intrinsic(f"llvm.{name}", [REAL], signature), arguments)
