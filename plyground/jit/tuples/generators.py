"""Generator expressions, which Numba refuses, rewritten as loops in the function that has them.

Inside `any`, `all`, `sum` or `next` the loop stops when Python's would and allocates nothing.
Anywhere else it fills a list.
"""

import operator
from collections.abc import Iterator
from types import CellType, FunctionType
from typing import Any

from numba.core import ir, ir_utils
from numba.core.analysis import compute_cfg_from_blocks
from numba.core.compiler import run_frontend

#: The functions that a loop can stand in for, and how many arguments they may have.
_CONSUMERS = {any: (1,), all: (1,), sum: (1,), next: (1, 2)}


def inline_generators(function: ir.FunctionIR) -> None:
    _tidy(function)
    while site := next(_sites(function), None):
        _Loop(function, *site).splice()
        _tidy(function)


def _tidy(function: ir.FunctionIR) -> None:
    for block in function.blocks.values():
        _skip_shortcut(block)
    for label in compute_cfg_from_blocks(function.blocks).dead_nodes():
        del function.blocks[label]
    function._definitions = ir_utils.build_definitions(function.blocks)


def _skip_shortcut(block: ir.Block) -> None:
    """From 3.14, Python unrolls `any(generator)` if `any` is the built-in. Take the plain call."""
    values = {one.target.name: one.value for one in block.find_insts(ir.Assign)}
    branch = block.terminator
    truth = values.get(branch.cond.name) if isinstance(branch, ir.Branch) else None
    test = values.get(truth.args[0].name) if getattr(truth, "op", None) == "call" else None  # type: ignore[union-attr]
    if test is None or getattr(test, "op", None) != "binop" or test.fn is not operator.is_:
        return
    if test.rhs.name.startswith("$common_constant") and isinstance(
        built_in := values.get(test.rhs.name), ir.Global
    ):
        block.body = [one for one in block.body if not _assigns(one, built_in, test, truth)]
        block.body[-1] = ir.Jump(branch.falsebr, branch.loc)


def _calls(block: ir.Block) -> list[ir.Assign]:
    assignments = block.find_insts(ir.Assign)
    return [one for one in assignments if getattr(one.value, "op", None) == "call"]


def _definition(function: ir.FunctionIR, variable: ir.Var) -> Any:
    return ir_utils.guard(ir_utils.get_definition, function, variable)


def _sites(function: ir.FunctionIR) -> Iterator[tuple[ir.Block, ir.Assign, Any]]:
    for block in function.blocks.values():
        for call in _calls(block):
            made = _definition(function, call.value.func)
            if getattr(made, "op", None) == "make_function" and _needs_inlining(made.code):
                yield block, call, made


def _needs_inlining(code: Any) -> bool:
    """Up to Python 3.11 a list comprehension is a function too, and may hide a generator."""
    inner = (one for one in code.co_consts if hasattr(one, "co_name"))
    name = code.co_name
    return bool(name == "<genexpr>" or (name == "<listcomp>" and any(map(_needs_inlining, inner))))


def _assigns(statement: Any, *sources: Any) -> bool:
    return isinstance(statement, ir.Assign) and any(statement.value is one for one in sources)


class _Loop:
    def __init__(self, function: ir.FunctionIR, block: ir.Block, call: ir.Assign, made: Any):
        self.function, self.block, self.call, self.made = function, block, call, made
        self.scope, self.loc = block.scope, call.loc
        self.is_generator = made.code.co_name == "<genexpr>"
        #: The statement that the loop replaces, and the function that it calls.
        self.site, self.consumer = self._find_consumer()
        self.result = self.scope.make_temp(self.loc)
        self.after = self._add_block([])

    def _find_consumer(self) -> tuple[ir.Assign, Any]:
        for site in _calls(self.block) if self.is_generator else ():
            name = _definition(self.function, site.value.func)
            called: Any = name.value if isinstance(name, ir.Global) else None
            arguments = site.value.args
            is_known = any(called is one for one in _CONSUMERS) and not site.value.kws
            if is_known and len(arguments) in _CONSUMERS[called]:  # noqa: SIM102
                if arguments[0].name == self.call.target.name:
                    return site, called
        return self.call, list

    def splice(self) -> None:
        body = self._body()
        self.function.blocks.update(body)
        for block in body.values():
            statements, block.body, block.scope = block.body, [], self.scope
            for statement in statements:
                block = self._copy(statement, block)
        place = next(i for i, one in enumerate(self.block.body) if one is self.site)
        before, rest = self.block.body[:place], self.block.body[place + 1 :]
        self.function.blocks[self.after].body = [self._set(self.site.target, self.result), *rest]
        self.block.body = before
        for block in self.function.blocks.values():  # The generator is no longer made or called.
            block.body = [
                one for one in block.body if not _assigns(one, self.call.value, self.made)
            ]
        if self.is_generator and self.consumer in (sum, list):
            empty = (
                ir.Const(0, self.loc) if self.consumer is sum else ir.Expr.build_list([], self.loc)
            )
            self.block.append(self._set(self.result, empty))
        self.block.append(ir.Jump(min(body), self.loc))

    def _body(self) -> dict[int, ir.Block]:
        """The generator's blocks, with labels and variables that are new to the function."""
        code = self.made.code
        cells = tuple(CellType(None) for _ in code.co_freevars)
        globals_ = self.function.func_id.func.__globals__
        blocks = run_frontend(FunctionType(code, globals_, closure=cells)).blocks
        ir_utils.remove_dels(blocks)
        names = ir_utils.get_name_var_table(blocks)
        fresh = {name: self.scope.redefine(f"{name}_in_loop", self.loc) for name in names}
        ir_utils.replace_vars(blocks, fresh)
        shifted: dict[int, ir.Block] = ir_utils.add_offset_to_labels(blocks, self.after + 1)
        return shifted

    def _copy(self, statement: Any, block: ir.Block) -> ir.Block:
        """Add one of the generator's statements to a block. Returns the block for the next."""
        source = statement.value if isinstance(statement, ir.Assign) else None
        if isinstance(statement, ir.Return):
            block.body += self._when_exhausted(statement.value)
            return block
        if isinstance(source, ir.Arg):
            statement.value = self.call.value.args[0]
        elif isinstance(source, ir.FreeVar):
            statement.value = _definition(self.function, self.made.closure).items[source.index]
        elif isinstance(source, ir.Yield):
            block = self._take(source.value, block)
            statement.value = ir.Const(None, self.loc)
        elif getattr(source, "op", None) == "cast":  # To the generator's own return type.
            statement.value = source.value  # type: ignore[union-attr]
        block.append(statement)
        return block

    def _take(self, item: ir.Var, block: ir.Block) -> ir.Block:
        """What a `yield` becomes."""
        loc = self.loc
        if self.consumer is sum:
            block.append(
                self._set(self.result, ir.Expr.binop(operator.add, self.result, item, loc))
            )
            return block
        if self.consumer is list:
            self._call(block, ir.Expr.getattr(self.result, "append", loc), item)
            return block
        go_on = self._add_block([])
        if self.consumer is next:
            block.body += self._leave(item)
        else:
            stop = self._add_block(self._leave(ir.Const(self.consumer is any, loc)))
            truth = self._call(block, ir.Global("bool", bool, loc), item)
            ways = (stop, go_on) if self.consumer is any else (go_on, stop)
            block.append(ir.Branch(truth, *ways, loc))
        return self.function.blocks[go_on]

    def _when_exhausted(self, returned: ir.Var) -> list[Any]:
        if not self.is_generator:
            return self._leave(returned)
        if self.consumer in (any, all):
            return self._leave(ir.Const(self.consumer is all, self.loc))
        if self.consumer is not next:
            return [ir.Jump(self.after, self.loc)]
        default = self.site.value.args[1:]
        return self._leave(*default) if default else [ir.StaticRaise(StopIteration, (), self.loc)]

    def _leave(self, result: Any) -> list[Any]:
        return [self._set(self.result, result), ir.Jump(self.after, self.loc)]

    def _call(self, block: ir.Block, called: Any, argument: ir.Var) -> ir.Var:
        name, result = self.scope.make_temp(self.loc), self.scope.make_temp(self.loc)
        block.append(self._set(name, called))
        block.append(self._set(result, ir.Expr.call(name, [argument], (), self.loc)))
        return result

    def _set(self, target: ir.Var, source: Any) -> ir.Assign:
        return ir.Assign(source, target, self.loc)

    def _add_block(self, statements: list[Any]) -> int:
        label: int = max(self.function.blocks) + 1
        self.function.blocks[label] = ir.Block(self.scope, self.loc)
        self.function.blocks[label].body = statements
        return label
