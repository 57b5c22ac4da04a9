"""Writes the LLVM code of a checked tree, node by node. spec/expressions/tree.py lists the operations."""

import math
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, nullcontext

from tabplan_spec.jit.codegen import runtime
from tabplan_spec.jit.codegen.draw_code import SampledDraws
from tabplan_spec.jit.codegen.function_builder import BIT, REAL, RESULT, FunctionBuilder, Value, held_as, width
from tabplan_spec.jit.codegen.module import Module
from tabplan_spec.jit.programs import WORD
from tabplan_spec.spec.expressions.datatypes import FLOAT, ListOf
from tabplan_spec.spec.expressions.tree import Node


class Emitter:
    def __init__(self, builder: FunctionBuilder, draws: SampledDraws, module: Module) -> None:
        self.builder, self.code = builder, builder.code
        self.draws, self.module, self.layout = draws, module, module.layout
        self.locals: dict[Node, Value] = {}
        self.steps: dict[Node, tuple[Value, Value]] = {}
        """For each named step, its variable and the flag that says whether that has been set."""
        self.computed: set[Node] = set()
        """The named steps that are computed on every way to here."""
        self.nodes_left = module.most_nodes

    def value(self, node: Node) -> Value:
        if node not in self.module.outline.subroutines:
            return self.inline(node)
        builder = self.builder
        builder.call_checked(self.module.subroutine(node), [*builder.function.args[:6], builder.frame])
        return self.code.load(builder.in_frame(RESULT, held_as(node.type)))

    def inline(self, node: Node) -> Value:
        self.nodes_left -= 1
        if self.nodes_left < 0:
            raise RecursionError
        if node.op in ("+", "-", "*", "/", "//", "%", "**"):
            a, b = map(self.value, node.args)
            return self._finite(node, self._of_reals(node, a, b)) if a.type == REAL else self._of_wholes(node, a, b)
        if node.op in ("==", "!=", "<", "<="):
            return self.builder.compare(node.op, *map(self.value, node.args))
        return getattr(self, f"_{node.op}")(node, *node.args)

    @contextmanager
    def _conditionally(self) -> Iterator[None]:
        """Around code that may not run."""
        before = set(self.computed)
        yield
        self.computed = before

    # Values and names

    def _literal(self, node: Node) -> Value:
        return held_as(node.type)(node.value)

    def _nothing(self, node: Node) -> Value:
        return held_as(node.type)(None)

    def _data(self, node: Node) -> Value:
        return self.builder.get(self.builder.word_at(self.layout.slot[node]), node.type)

    def _input(self, node: Node, offset: Node) -> Value:
        return self.builder.get(self.builder.word_at(self.value(offset), getattr(self.builder, node.value)), node.type)

    def _inputs(self, node: Node, offset: Node, size: Node) -> Value:
        vector = self.code.ptrtoint(getattr(self.builder, node.value), WORD)
        memory = self.code.ptrtoint(self.builder.memory, WORD)
        distance = self.code.ashr(self.code.sub(vector, memory), WORD(3))
        return self.builder.listed(self.code.add(distance, self.value(offset)), self.value(size))

    def _local(self, node: Node) -> Value:
        return self.locals[node]

    def _bind(self, node: Node, local: Node, value: Node, body: Node) -> Value:
        self.locals[local] = self.value(value)
        return self.value(body)

    def _let(self, node: Node, body: Node) -> Value:
        if node in self.module.unnamed:
            return self.value(body)
        builder, held = self.builder, held_as(node.type)
        if builder.frame and node in self.module.step_offsets:
            offset = self.module.step_offsets[node]
            self.steps[node] = builder.in_frame(offset + 1, held), builder.in_frame(offset, BIT)
        elif node not in self.steps:
            self.steps[node] = builder.variable(held), builder.variable(BIT)
        variable, is_set = self.steps[node]
        if node not in self.computed:
            self._compute_all(step for step in self.module.needs[body] if not step.is_random)
            with self.code.if_then(self.code.not_(self.code.load(is_set))):
                self.code.store(self.value(body), variable)
                self.code.store(BIT(1), is_set)
            self.computed.add(node)
        return self.code.load(variable)

    def _compute_all(self, steps: Iterable[Node]) -> None:
        for step in sorted(set(steps) - self.computed, key=self.layout.number.__getitem__):
            self.value(step)

    # Control

    def _do(self, node: Node, *steps: Node) -> Value:
        return [self.value(step) for step in self.module.outline.runs.get(node, steps)][-1]

    def _if(self, node: Node, test: Node, then: Node, otherwise: Node) -> Value:
        holds = self.value(test)
        if {then.op, otherwise.op} <= {"literal", "data", "local", "input"} or {then, otherwise} <= self.module.safe:
            return self.code.select(holds, self.value(then), self.value(otherwise))
        self._compute_all(self.module.needs[then] & self.module.needs[otherwise])
        result = self.builder.variable(held_as(node.type))
        may_draw = "draw" in then.reads | otherwise.reads
        branching = self.draws.branching(self.layout.number[node]) if may_draw else nullcontext()
        with branching, self.code.if_else(holds) as blocks:
            for block, branch in zip(blocks, (then, otherwise), strict=True):
                with block, self._conditionally():
                    self.code.store(self.value(branch), result)
        return self.code.load(result)

    def _require(self, node: Node, test: Node, value: Node, *details: Node) -> Value:
        with self.code.if_then(self.code.not_(self.value(test)), likely=False), self._conditionally():
            self.builder.fail(self.layout.number[node], *map(self.value, details))
        return self.value(value)

    # Numbers. Compiled arithmetic overflows silently, so each result is tested.

    def _of_reals(self, node: Node, a: Value, b: Value) -> Value:
        builder, code, symbol = self.builder, self.code, node.op
        if symbol in ("+", "-") and node in self.layout.decisive and node.value != "plain":
            return builder.call(runtime.real_sum, a, b if symbol == "+" else code.fneg(b))
        if symbol == "**":
            return builder.intrinsic("pow", a, b)
        if symbol in ("//", "%"):
            return builder.call(runtime.real_quotient if symbol == "//" else runtime.real_remainder, a, b)
        return {"+": code.fadd, "-": code.fsub, "*": code.fmul, "/": code.fdiv}[symbol](a, b)

    def _of_wholes(self, node: Node, a: Value, b: Value) -> Value:
        builder, code, symbol = self.builder, self.code, node.op
        if node in self.layout.counts:
            return code.add(a, b)
        if symbol == "%":
            return builder.call(runtime.whole_remainder, a, b)
        if symbol == "//":
            fits = code.or_(builder.compare("!=", a, WORD(-(2**63))), builder.compare("!=", b, WORD(-1)))
            builder.require(fits, self.layout.number[node])
            return builder.call(runtime.whole_quotient, a, b)
        if symbol == "**":
            self._finite(node, builder.intrinsic("pow", builder.convert(a, REAL), builder.convert(b, REAL)), 2.0**63)
            return builder.call(runtime.whole_power, a, b)
        operate = {"+": code.sadd_with_overflow, "-": code.ssub_with_overflow, "*": code.smul_with_overflow}[symbol]
        result = operate(a, b)
        builder.require(code.not_(code.extract_value(result, 1)), self.layout.number[node])
        return code.extract_value(result, 0)

    def _finite(self, node: Node, value: Value, bound: float = math.inf) -> Value:
        fits = self.builder.compare("<", self.builder.intrinsic("fabs", value), REAL(bound))
        self.builder.require(fits, self.layout.number[node])
        return value

    def _convert(self, node: Node, number: Node) -> Value:
        return self.builder.convert(self.value(number), held_as(node.type))

    def _snap(self, node: Node, *arguments: Node) -> Value:
        helper = runtime.real_snapped if len(arguments) == 2 else runtime.real_snapped_to_whole
        return self.builder.call(helper, *map(self.value, arguments))

    def _math(self, node: Node, *arguments: Node) -> Value:
        builder, values, helper = self.builder, list(map(self.value, arguments)), runtime.FUNCTIONS.get(node.value)
        result = builder.call(helper, *values) if helper else builder.intrinsic(node.value, *values)
        if node.value == "comb":
            builder.require(builder.compare(">=", result, WORD(0)), self.layout.number[node])
        return self._finite(node, result) if node.value in ("exp", "lgamma") else result

    def _draw(self, node: Node, *arguments: Node) -> Value:
        values, number = list(map(self.value, arguments)), self.layout.number
        if node.value != "multinomial":
            return self.draws.draw(node.value, values, number[node])
        trials, probabilities = values
        counts = self.builder.allocate(self.builder.length(probabilities), node.item_type, number[arguments[1]])
        self.draws.multinomial(trials, probabilities, counts, number[node])
        return counts

    def _checkpoint(self, node: Node) -> Value:
        waiting, going_on = (self.builder.function.append_basic_block() for _ in range(2))
        self.code.branch(waiting)
        self.code.position_at_end(waiting)
        may_go_on = self.draws.draw("checkpoint", [], self.layout.number[node])
        self.code.cbranch(self.builder.compare("==", may_go_on, WORD(0)), waiting, going_on)
        self.code.position_at_end(going_on)
        return WORD(0)

    # Lists

    def _len(self, node: Node, items: Node) -> Value:
        return self.builder.length(self.value(items))

    def _index(self, node: Node, items: Node, position: Node) -> Value:
        return self.builder.item(self.value(items), self.value(position), node.type)

    def _find(self, node: Node, finder: Node, key: Node) -> Value:
        keys, wanted = self.value(finder), self.value(key)
        return self.builder.call(runtime.find, *self.builder.as_reals(keys), wanted)

    def _bisect(self, node: Node, points: Node, key: Node) -> Value:
        return self.builder.call(runtime.last_not_above, *self.builder.as_reals(self.value(points)), self.value(key))

    def _slice(self, node: Node, items: Node, start: Node, count: Node) -> Value:
        whole, first, length = self.value(items), self.value(start), self.value(count)
        return self.builder.listed(self.builder.offset(whole, first, node.item_type), length)

    def _list(self, node: Node, *items: Node) -> Value:
        values, kind = list(map(self.value, items)), items[0].type
        made = self.builder.allocate(WORD(len(items)), kind, self.layout.number[node])
        for position, value in enumerate(values):
            self.builder.put(self.builder.address(made, WORD(position), kind), value)
        return made

    def _range(self, node: Node, *_: Node) -> Value:
        count, item_at = self._sequence(node)
        with self._filling(node, count) as append, self._loop(count, node) as position:
            append(item_at(position))
        return self.locals[node]

    def _each(self, node: Node, local: Node, source: Node, keep: Node, item: Node) -> Value:
        count, item_at = self._sequence(source)
        with self._filling(node, count) as append, self._loop(count, node) as position:
            self.locals[local] = item_at(position)
            with self.code.if_then(self.value(keep)):
                append(self.value(item))
        return self.locals[node]

    def _flatten(self, node: Node, lists: Node) -> Value:
        count, list_at = self._sequence(lists)
        total = self.builder.counter()
        with self._loop(count, node) as outer:
            self.builder.increase(total, self.builder.length(list_at(outer)))
        with self._filling(node, self.code.load(total)) as append, self.builder.loop(count) as outer:
            items = list_at(outer)
            with self.builder.loop(self.builder.length(items)) as inner:
                append(self.builder.item(items, inner, node.item_type))
        return self.locals[node]

    @contextmanager
    def _filling(self, node: Node, capacity: Value) -> Iterator[Callable[[Value], None]]:
        """Gives a way to append to a new list, and leaves the list in `locals[node]`."""
        builder, kind = self.builder, node.item_type
        made, count = builder.allocate(capacity, kind, self.layout.number[node]), builder.counter()
        self.draws.prepare(made, self.code.mul(capacity, WORD(width(kind))))
        yield lambda value: builder.put(builder.address(made, builder.increase(count, WORD(1)), kind), value)
        self.locals[node] = self.code.insert_value(made, self.code.load(count), 1)

    def _sequence(self, items: Node) -> tuple[Value, Callable[[Value], Value]]:
        """A list's length, and a way to get its items. A range needs no memory."""
        if items.op == "bind":
            self.locals[items.args[0]] = self.value(items.args[1])
            return self._sequence(items.args[2])
        if items.op == "range":
            start, count, step = map(self.value, items.args)
            return count, lambda position: self.code.add(start, self.code.mul(position, step))
        held = self.value(items)
        return self.builder.length(held), lambda position: self.builder.item(held, position, items.item_type)

    @contextmanager
    def _loop(self, count: Value, node: Node) -> Iterator[Value]:
        self.builder.spend(count, self.layout.number[node])
        with self.builder.loop(count) as position, self._conditionally():
            yield position

    def _visit(self, items: Node, visit: Callable[[Value], None]) -> None:
        """Go through a list. A comprehension's items are handed over as they are made, and never stored."""
        if items.op == "flatten" and items.args[0].op == "each":
            self._visit_comprehension(items.args[0], lambda inner: self._visit(inner, visit))
        elif items.op == "each":
            self._visit_comprehension(items, lambda item: visit(self.value(item)))
        else:
            count, item_at = self._sequence(items)
            with self._loop(count, items) as position:
                visit(item_at(position))

    def _visit_comprehension(self, node: Node, visit: Callable[[Node], None]) -> None:
        local, source, keep, item = node.args
        count, item_at = self._sequence(source)
        with self._loop(count, node) as position:
            self.locals[local] = item_at(position)
            with self.code.if_then(self.value(keep)):
                visit(item)

    def _fold(self, node: Node, total: Node, local: Node, items: Node, step: Node, empty: Node) -> Value:
        code, (is_seeded, until) = self.code, node.value
        result, has_begun = self.builder.variable(held_as(node.type)), self.builder.variable(BIT)
        code.store(self.value(empty) if is_seeded else held_as(node.type)(None), result)
        code.store(BIT(is_seeded), has_begun)
        end = self.builder.function.append_basic_block()

        def take(item: Value) -> None:
            self.locals[local], self.locals[total] = item, code.load(result)
            if is_seeded:
                code.store(self.value(step), result)
            else:
                code.store(item, result)
                with code.if_then(code.load(has_begun)):
                    code.store(self.value(step), result)
                code.store(BIT(1), has_begun)
            if until is not None:
                with code.if_then(code.icmp_signed("==", code.load(result), BIT(until))):
                    code.branch(end)

        self._visit(items, take)
        if not is_seeded:
            with code.if_then(code.not_(code.load(has_begun))), self._conditionally():
                code.store(self.value(empty), result)
        code.branch(end)
        code.position_at_end(end)
        return code.load(result)

    # Results

    def _store(self, node: Node, offset: Node, codes: Node) -> Value:
        builder = self.builder
        if not isinstance(codes.type, ListOf):
            code = self.value(codes)
            builder.put(builder.word_at(self.value(offset), builder.out), code)
            return WORD(0)
        count, item_at = self._sequence(codes)
        with builder.loop(count) as position:
            builder.put(builder.word_at(self.code.add(self.value(offset), position), builder.out), item_at(position))
        return WORD(0)

    def _pay(self, node: Node, amount: Node) -> Value:
        paid = self.value(amount)
        self.builder.put(self.builder.word_at(node.value, self.builder.totals), paid)
        return WORD(0)

    def _add(self, node: Node, amount: Node) -> Value:
        paid = self.value(amount)
        with self.code.if_then(self.draws.is_fresh()):
            total = self.builder.word_at(node.value, self.builder.totals)
            self.builder.put(total, self.code.fadd(self.builder.get(total, FLOAT), paid))
        return WORD(0)

    def _arrive(self, node: Node) -> Value:
        builder = self.builder
        arguments = [builder.memory, builder.out, builder.action, builder.out, builder.source, builder.totals]
        return builder.call_checked(self.module.entries["arrive"], arguments)
