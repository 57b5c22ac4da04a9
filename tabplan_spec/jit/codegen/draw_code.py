"""The code for a draw: taken from a random stream, or from the script that jit/enumeration.py gives."""

from collections.abc import Iterator
from contextlib import contextmanager

from llvmlite import ir

from tabplan_spec.jit import programs
from tabplan_spec.jit.codegen import runtime
from tabplan_spec.jit.codegen.distributions import table_finder
from tabplan_spec.jit.codegen.function_builder import LIST, REAL, FunctionBuilder, Value
from tabplan_spec.jit.programs import DRAW_LOG, HEAP, LOGGED_DRAWS, PAUSED_AT_DRAW, WORD
from tabplan_spec.spec.expressions.datatypes import FLOAT
from tabplan_spec.spec.expressions.draws import DISTRIBUTIONS

_FORK = 0x5851F42D4C957F2D
"""An odd multiplier that takes a stream to an unrelated one."""
_SHORT_LIST = 3
"""For a list this short, adding up its probabilities is quicker than finding its table."""


class SampledDraws:
    def __init__(self, builder: FunctionBuilder, is_large: bool) -> None:
        """In a large program, the search for a distribution's table is not written out at each draw."""
        self.builder, self.code, self.is_large = builder, builder.code, is_large

    def draw(self, name: str, arguments: list[Value], node_number: int) -> Value:
        value = self._take(name, arguments, node_number)
        if name == "uniform":
            value = self.code.add(arguments[0], value)
        turn = self.code.and_(self.builder.increase(self.builder.draws, WORD(1)), WORD(LOGGED_DRAWS - 1))
        entry = self.code.add(WORD(DRAW_LOG), self.code.add(turn, turn))
        self.builder.write(entry, WORD(node_number))
        self.builder.write(self.code.add(entry, WORD(1)), value)
        return value

    def multinomial(self, trials: Value, probabilities: Value, counts: Value, node_number: int) -> None:
        """Fill in the counts, each as a binomial draw among the trials that are left."""
        builder, code = self.builder, self.code
        # Until a count is drawn, its place holds its probability given that no earlier one takes the trial.
        conditional, length = builder.as_reals(counts)
        found = builder.call(runtime.conditional_probabilities, *builder.as_reals(probabilities), conditional)
        self._require_found(found, [probabilities], node_number)
        code.store(trials, left := builder.variable(WORD))
        with builder.loop(length) as position:
            place = builder.address(counts, position, FLOAT)
            count = self.draw("binomial", [code.load(left), builder.get(place, FLOAT)], node_number)
            builder.put(place, count)
            builder.increase(left, code.neg(count))

    @contextmanager
    def branching(self, node_number: int) -> Iterator[None]:
        """Around a choice whose branches draw. Coupled draws go on in a new stream, however many the branch took."""
        code, source = self.code, self.builder.source
        fresh = code.add(code.mul(code.load(source), WORD(_FORK)), WORD(node_number))
        yield
        code.store(code.select(self._is_in_mode(programs.COUPLED), fresh, code.load(source)), source)

    def _is_in_mode(self, mode: int) -> Value:
        return self.builder.compare("==", self.builder.read(programs.DRAW_MODE), WORD(mode))

    def is_fresh(self) -> Value:
        """Whether what is paid here has not been counted by an earlier call."""
        return ir.IntType(1)(1)

    def prepare(self, items: Value, words: Value) -> None:
        """Called for a new list that will be part filled when a draw comes."""

    def finish(self, result: Value) -> None:
        """Ends the function, once the rest of it is written."""
        self.code.ret(result)

    def _take(self, name: str, arguments: list[Value], node_number: int) -> Value:
        builder, code = self.builder, self.code
        if name == "uniform":
            drawn = builder.call(runtime.draw_below, builder.source, arguments[1])
            return code.select(self._is_in_mode(programs.MEDIAN), code.lshr(arguments[1], WORD(1)), drawn)
        real = code.select(
            self._is_in_mode(programs.MEDIAN), REAL(0.5), builder.call(runtime.draw_real, builder.source)
        )
        if name == "bernoulli":
            return builder.convert(builder.compare("<", real, arguments[0]), WORD)
        if name != "categorical":
            return self._from_table(name, arguments, real, node_number)
        probabilities, picked = arguments[0], builder.variable(WORD)
        is_fixed = builder.compare("<", code.extract_value(probabilities, 0), builder.read(HEAP))
        is_long = builder.compare("<", WORD(_SHORT_LIST), builder.length(probabilities))
        with code.if_else(code.and_(is_fixed, is_long)) as (by_table, by_adding_up):
            with by_table:
                code.store(self._from_table(name, arguments, real, node_number), picked)
            with by_adding_up:
                index = builder.call(runtime.pick_from_list, *builder.as_reals(probabilities), real)
                self._require_found(index, arguments, node_number)
                code.store(index, picked)
        return code.load(picked)

    def _from_table(self, name: str, arguments: list[Value], real: Value, node_number: int) -> Value:
        table = self._table(name, arguments, node_number)
        return self.builder.call(runtime.pick_from_table, self.builder.memory, self.builder.memory, table, real)

    def _table(self, name: str, arguments: list[Value], node_number: int) -> Value:
        builder, numbers = self.builder, arguments[1:] if name == "uniform" else arguments
        if name == "categorical":
            numbers = [self.code.extract_value(arguments[0], field) for field in (0, 1)]
        memory, digits = builder.memory, WORD(0)
        if DISTRIBUTIONS[name].is_endless:
            *numbers, digits = numbers
        a, b, c, *_ = [*(builder.convert(number, REAL) for number in numbers), REAL(0), REAL(0)]
        table = builder.call(table_finder(name), memory, memory, digits, a, b, c, inline=not self.is_large)
        self._require_found(table, arguments, node_number)
        return table

    def _require_found(self, found: Value, arguments: list[Value], node_number: int) -> None:
        builder, first = self.builder, arguments[0]
        with self.code.if_then(builder.compare("<", found, WORD(0)), likely=False):
            total = REAL(1)
            if first.type == LIST:
                start = self.code.extract_value(first, 0)
                total = builder.call(runtime.total_probability, builder.memory, start, builder.length(first))
            builder.fail(node_number, total)


class ScriptedDraws(SampledDraws):
    def __init__(self, builder: FunctionBuilder, is_large: bool) -> None:
        super().__init__(builder, is_large)
        self.pauses: list[tuple[ir.Block, ir.Block, list[Value]]] = []

    @contextmanager
    def branching(self, node_number: int) -> Iterator[None]:
        yield

    def is_fresh(self) -> Value:
        return self.builder.compare("==", self.code.load(self.builder.draws), self.code.load(self.builder.source))

    def prepare(self, items: Value, words: Value) -> None:
        """What an earlier call left in it would get into the key, and keep equal branches apart."""
        with self.builder.loop(words) as position:
            self.builder.put(self.builder.address(items, position, FLOAT), WORD(0))

    def _take(self, name: str, arguments: list[Value], node_number: int) -> Value:
        builder, code = self.builder, self.code
        pause, resume = builder.function.append_basic_block(), builder.function.append_basic_block()
        code.cbranch(self.is_fresh(), pause, resume)
        code.position_at_end(pause)
        builder.write(
            programs.DRAW_TABLE, WORD(0) if name == "checkpoint" else self._table(name, arguments, node_number)
        )
        self._leave(WORD(PAUSED_AT_DRAW))
        self.pauses.append((code.block, resume, arguments))
        code.position_at_end(resume)
        return code.load(builder.word_at(code.add(code.load(builder.draws), WORD(1)), builder.source))

    def _leave(self, result: Value) -> None:
        self.builder.write(programs.WORK_LEFT, self.code.load(self.builder.work))
        self.code.ret(result)

    def finish(self, result: Value) -> None:
        self._leave(result)
        live = _live_at_blocks(self.builder.function, self.builder.variables) if self.pauses else {}
        for number, (pause, resume, arguments) in enumerate(self.pauses):
            with self.code.goto_block(pause):
                needed = [self.code.load(each) if isinstance(each, ir.AllocaInstr) else each for each in live[resume]]
                self._write_key([WORD(number), *arguments, *needed])

    def _write_key(self, values: list[Value]) -> None:
        """The values go on top of the heap. If any is a list, the heap is part of the key too."""
        builder, code = self.builder, self.code
        end = top = code.load(builder.top)
        for value in values:
            builder.write(end, value)
            end = code.add(end, WORD(2 if value.type == LIST else 1))
        builder.write(programs.KEY_START, builder.read(HEAP) if any(each.type == LIST for each in values) else top)
        builder.write(programs.KEY_END, end)


def _live_at_blocks(function: ir.Function, variables: list[Value]) -> dict[ir.Block, list[Value]]:
    """The results that a block or a later one uses, and the variables that one loads before it stores them.

    The usual liveness analysis, on sets of bits. Generated code has no phi nodes: it keeps to `variables`.
    """
    values = [instruction for block in function.blocks for instruction in block.instructions]
    number = {id(value): position for position, value in enumerate(values)}
    is_variable = set(map(id, variables))
    uses, sets = dict.fromkeys(function.blocks, 0), dict.fromkeys(function.blocks, 0)
    for block in function.blocks:
        for instruction in reversed(block.instructions):
            read, written = list(instruction.operands), instruction
            if isinstance(instruction, ir.StoreInstr) and id(read[1]) in is_variable:
                written = read.pop()
            read = [each for each in read if id(each) in is_variable or not isinstance(each.type, ir.PointerType)]
            sets[block] |= 1 << number[id(written)]
            uses[block] &= ~(1 << number[id(written)])
            for operand in read:
                uses[block] |= 1 << number[id(operand)] if id(operand) in number else 0

    live, has_changed = dict(uses), True
    while has_changed:
        has_changed = False
        for block in reversed(function.blocks):
            before = live[block]
            for successor in block.terminator.operands:
                if isinstance(successor, ir.Block):
                    live[block] |= live[successor] & ~sets[block]
            has_changed |= live[block] != before
    return {block: _members(bits, values) for block, bits in live.items()}


def _members(bits: int, values: list[Value]) -> list[Value]:
    members = []
    while bits:
        members.append(values[bits.bit_length() - 1])
        bits ^= 1 << (bits.bit_length() - 1)
    return members
