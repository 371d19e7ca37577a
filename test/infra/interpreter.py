"""Runs the code that pyiceberg.ts sends: one JSON request a line in, and one JSON reply a line out."""

import ast
import json
import sys
import textwrap
import traceback

import writing

names = dict(vars(writing))
replies, sys.stdout = sys.stdout, sys.stderr


def run(code, variables):
    names.update(variables)
    module = ast.parse(textwrap.dedent(code))
    last = module.body.pop().value if isinstance(module.body[-1], ast.Expr) else None
    exec(compile(module, "<test>", "exec"), names)
    return last and eval(compile(ast.Expression(last), "<test>", "eval"), names)


for line in sys.stdin:
    try:
        reply = {"value": run(**json.loads(line))}
    except Exception:
        reply = {"error": traceback.format_exc()}
    print(json.dumps(reply, default=str), file=replies, flush=True)
