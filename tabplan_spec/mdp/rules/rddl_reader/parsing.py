"""Runs pyRDDLGym's parser, and keeps what it drops: where each thing was written, and every block of a file."""

import io
import re
import threading
from bisect import bisect_right
from collections.abc import Callable
from contextlib import redirect_stderr, redirect_stdout
from dataclasses import dataclass
from functools import cache, partial
from itertools import accumulate
from typing import Any, NamedTuple

from tabplan_spec.core.problems import Place, SpecError
from tabplan_spec.core.textfile import TextFile
from tabplan_spec.spec.expressions.tree import Origin


@dataclass(frozen=True, eq=False)
class Term:
    """An expression as it is written, with variables such as `?c`. `op` and `args` are as pyRDDLGym has them."""

    op: str
    args: Any
    origin: Origin


class Entry(NamedTuple):
    """A section of a block, or one declaration in a section."""

    value: Any
    origin: Origin


class Block(NamedTuple):
    kind: str
    """`domain`, `non-fluents`, `instance` or `policy`."""
    name: str
    sections: dict[str, Entry]
    origin: Origin

    def listed(self, section: str) -> list[Any]:
        return self.sections[section].value if section in self.sections else []

    def required(self, section: str) -> Entry:
        if section not in self.sections:
            raise self.origin.error("missing-key", f"the {self.kind} `{self.name}` has no `{section}`")
        return self.sections[section]


_ONE_AT_A_TIME = threading.Lock()
"""The parser keeps its stacks in itself, and takes too long to build for each file."""


def parse(file: TextFile, place: Place) -> list[Block]:
    """`place` is where the spec names the file."""
    with _ONE_AT_A_TIME:
        try:
            lexer, parser = _parser()
        except ImportError:
            hint = "install it with: pip install 'tabplan-spec[rddl]'"
            raise place.error("missing-extra", "RDDL is read with pyRDDLGym, which is not installed", hint) from None
        tokens = _Tokens(file, lexer.clone())
        parser.errorfunc = tokens.refuse
        blocks: list[Block] = parser.parse(lexer=tokens, tracking=True)
        return blocks


class _Tokens:
    """The tokens of one file. The parser hands this to each action as `production.lexer`."""

    lineno = lexpos = 0

    def __init__(self, file: TextFile, lexer: Any) -> None:
        self.file, self.lexer, self.lines = file, lexer, file.text.split("\n")
        self.last: Any = None
        lexer.input(re.sub(r"[^\S\n]", " ", file.text))  # text pasted from a page has spaces that do not break
        lexer.lexerrorf = self.refuse_character
        self.starts = [0, *accumulate(len(line) + 1 for line in self.lines)]

    def token(self) -> Any:
        try:
            token = self.lexer.token()
        except SpecError:
            raise
        except ValueError:  # Python reads no integer with thousands of digits
            raise self.origin(*self.lexer.lexmatch.span()).error("bad-number", "this number is too long") from None
        if token:
            token.endlexpos, self.last = self.lexer.lexpos, token
        return token

    def origin(self, start: int, end: int) -> Origin:
        """Of the part of the stretch that is on its first line."""
        number = bisect_right(self.starts, start)
        line, offset = self.lines[number - 1], self.starts[number - 1]
        end = end - offset if end - offset <= len(line) else len(line.partition("//")[0].rstrip())
        return Origin(self.file.at(number), line, (start - offset, end))

    def refuse_character(self, token: Any) -> None:
        character = token.value[0]
        shown = f"`{character}`" if character.isprintable() else f"the invisible U+{ord(character):04X}"
        raise self.origin(token.lexpos, token.lexpos + 1).error("bad-syntax", f"{shown} is not a character of RDDL")

    def refuse(self, token: Any) -> None:
        origin = self.origin(self.last.lexpos, self.last.endlexpos)
        if token is None:
            raise origin.error("bad-syntax", "the file ends before its last block does", "close each `{` with a `}`")
        raise _unexpected(origin, token.type)


def _unexpected(origin: Origin, kind: str) -> SpecError:
    _, parser = _parser()
    expected = parser.action[parser.state]
    hint = "look just before it for a missing `;`, `,` or bracket"
    if set(expected) == {"DOUBLE"}:
        hint = "write the number with a decimal point, as in `1.0`"
    elif origin.text.startswith("/*", origin.span[0] if origin.span else 0):
        hint = "a comment starts with `//`, and ends with its line"
    elif re.search(r"{\s*}", origin.text) and kind == "RCURLY":
        hint = "leave out a section that is empty"
    elif kind == "MULTINOMIAL":
        hint = "it has to be the whole of a cpf, as in `count(?c) = Multinomial[?c](N, P(_));`"
    elif re.fullmatch(r"[eE]-?\d*", origin.quote):
        hint = "RDDL has no exponents: write a number in full, as in `0.001`"
    elif "IDENT" in expected and kind != "IDENT" and origin.quote[0].isalpha():
        hint = "RDDL keeps this word for itself: if it is meant as a name, choose another"
    return origin.about("bad-syntax", "is not expected here", hint)


@cache
def _parser() -> tuple[Any, Any]:
    # The package imports its graphics libraries, which announce themselves.
    with redirect_stdout(io.StringIO()), redirect_stderr(io.StringIO()):
        from ply.yacc import NullLogger
        from pyRDDLGym.core.parser.parser import RDDLParser

    grammar = RDDLParser()
    grammar.build(write_tables=False, debug=False, errorlog=NullLogger())
    for rule in grammar._parser.productions:
        if rule.name in ("type_def", "pvar_def", "cpf_def", "objects_def", "pvar_inst_def"):
            rule.callable = partial(_entry, rule.callable)
        rule.callable = _ACTIONS.get(rule.name, rule.callable)
    return grammar.lexer._lexer, grammar._parser


# What is made of each rule of the grammar. As in yacc, `p[0]` is the result, and `p[1]` and so on are its parts.


def _origin(p: Any, first: int, last: int) -> Origin:
    origin: Origin = p.lexer.origin(p.lexspan(first)[0], p.lexspan(last)[1])
    return origin


def _entry(action: Callable[[Any], None], p: Any) -> None:
    action(p)
    p[0] = Entry(p[0], _origin(p, 0, 0))


def _term(p: Any) -> None:
    p[0] = p[1] if isinstance(p[1], Term) else Term(p[1][0], p[1][1], _origin(p, 1, 1))


def _sections(p: Any) -> None:
    p[0] = p[1] or {}
    if len(p) > 2:
        name, value = p[2]
        if name in p[0]:
            raise _origin(p, 2, 2).error("duplicate-key", "the block has this section already", "merge the two")
        p[0][name] = Entry(value, _origin(p, 2, 2))


def _block(p: Any) -> None:
    p[0] = Block(p[1], p[2], p[len(p) - 2], _origin(p, 1, 2))


def _blocks(p: Any) -> None:
    p[0] = [*(p[1] or []), *p[2:]]


_ACTIONS = {
    **dict.fromkeys(["expr", "term_list_item"], _term),
    **dict.fromkeys(["domain_list", "instance_list", "nonfluent_list"], _sections),
    **dict.fromkeys(["domain_block", "instance_block", "nonfluent_block", "policy_block"], _block),
    **dict.fromkeys(["rddl", "rddl_block"], _blocks),
}
