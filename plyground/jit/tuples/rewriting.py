"""Reading and changing a function in Numba's intermediate form."""

from collections.abc import Callable
from typing import Any

from numba.core import ir, ir_utils


def rewrite(function: ir.FunctionIR, rule: Callable[..., Any]) -> None:
    """Assign `rule(function, value, define)` in place of each value. `define` makes a variable."""
    for block in function.blocks.values():
        statements, block.body = block.body, []

        def define(value: Any, block: ir.Block = block) -> ir.Var:
            variable = block.scope.make_temp(value.loc)
            block.body.append(ir.Assign(value, variable, value.loc))
            return variable

        for statement in statements:
            if isinstance(statement, ir.Assign):
                statement.value = rule(function, statement.value, define)
            block.body.append(statement)
    function._definitions = ir_utils.build_definitions(function.blocks)


def definition(function: ir.FunctionIR, variable: ir.Var) -> Any:
    return ir_utils.guard(ir_utils.get_definition, function, variable)
