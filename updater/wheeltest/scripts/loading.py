"""A part of probe.py: loads one module, exported name or entry point, and calls none."""

import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    import ast
    from collections.abc import Iterator
    from typing import Any


def load(reference: str) -> None:
    """Import `module`, or load `module:attribute`. With `()` after it, it must be callable with no argument."""
    module, _, attributes = reference.rstrip("()").partition(":")
    if module.endswith(".__main__") and not attributes:
        load_main(module)
        return
    try:
        __import__(module)
    except ImportError as error:
        if "cannot open shared object" not in str(error) or not loads_as_attribute(module):
            raise
    if not attributes:
        return
    is_script = reference.endswith("()")
    value = sys.modules[module]
    for attribute in attributes.split("."):
        if not is_script and hasattr(value, "__path__"):
            # A plugin may name a submodule that its host imports, as in `pandas:plotting._matplotlib`.
            __import__(value.__name__, fromlist=[attribute])
        value = getattr(value, attribute)
    if is_script:
        require_plain_call(value, attributes)


def loads_as_attribute(module: str) -> bool:
    """Try `from package import module`. CuPy's packages load a module's libraries in `__getattr__` (PEP 562)."""
    package, _, name = module.rpartition(".")
    try:
        getattr(sys.modules[package], name)
    except Exception:
        return False
    return module in sys.modules


def unloaded_exports(module: str) -> "list[str]":
    """Return the names in a module's `__all__` that its import did not define."""
    try:
        # Not vars(): what stands in sys.modules may be a proxy, which would load something else.
        namespace = object.__getattribute__(sys.modules.get(module), "__dict__")
    except AttributeError:
        return []
    names = namespace.get("__all__")
    if not isinstance(names, (list, tuple, set, frozenset)):
        return []
    return [name for name in names if isinstance(name, str) and name.isidentifier() and name not in namespace]


def require_plain_call(function: "Any", name: str) -> None:
    import inspect

    if not callable(function):
        raise TypeError(name + " is not callable")
    try:
        # A decorator may supply the arguments of the function that it wraps.
        signature = inspect.signature(function, follow_wrapped=False)
    except (TypeError, ValueError):
        # A compiled function need not tell.
        return
    try:
        signature.bind()
    except TypeError as error:
        raise TypeError(f"{name}() is called with no argument: {error}") from None


def load_main(module: str) -> None:
    """Run only the imports of a `__main__`, and look up what it calls. Its other statements are the program."""
    import ast
    import builtins
    import importlib.util

    spec: Any = importlib.util.find_spec(module)
    source = spec.loader.get_source(module)
    if source is None:
        return
    tree = ast.parse(source, spec.origin)
    statements = list(statements_that_run(tree.body))
    namespace: dict[str, Any] = {"__name__": module, "__package__": spec.parent, "__spec__": spec}
    imports = ast.parse("")
    for statement in statements:
        if "sys.path" in ".".join(dotted_name(getattr(getattr(statement, "value", None), "func", None))):
            # The imports after it may be of what only that path has.
            return
        if isinstance(statement, (ast.Import, ast.ImportFrom)):
            imports.body = [statement]
            exec(compile(imports, spec.origin, "exec"), namespace)

    assigned = assigned_names(tree, statements)
    simple = [statement for statement in statements if isinstance(statement, (ast.Expr, ast.Raise, ast.Assign))]
    for call in (node for statement in simple for node in ast.walk(statement) if isinstance(node, ast.Call)):
        first, *attributes = dotted_name(call.func) or [""]
        if not first or assigned & {first, "*"} or (first not in namespace and hasattr(builtins, first)):
            continue
        if first not in namespace:
            raise NameError(f"name {first!r} is not defined")
        function = namespace[first]
        # Deeper attributes, such as those of sys.stdout, may be set by the statements that did not run.
        if len(attributes) > 1:
            continue
        function = getattr(function, attributes[0]) if attributes else function
        if not call.args and not call.keywords:
            require_plain_call(function, ".".join([first, *attributes]))


def statements_that_run(body: "list[ast.stmt]") -> "Iterator[ast.stmt]":
    """Those at the top level, and under `if __name__ == "__main__"`."""
    import ast

    for statement in body:
        if isinstance(statement, ast.If) and ast.dump(statement.test) == ast.dump(main_test()):
            yield from statement.body
        else:
            yield statement


def main_test() -> "ast.expr":
    import ast

    return ast.parse("__name__ == '__main__'", mode="eval").body


def dotted_name(node: "object") -> "list[str]":
    """The parts of `a.b.c`, or none for any other expression."""
    import ast

    if isinstance(node, ast.Name):
        return [node.id]
    if isinstance(node, ast.Attribute):
        owner = dotted_name(node.value)
        return [*owner, node.attr] if owner else []
    return []


def assigned_names(tree: "ast.Module", statements: "list[ast.stmt]") -> "set[str]":
    """The names that anything binds, other than the imports among these statements."""
    import ast

    names: set[str] = set()
    for node in ast.walk(tree):
        if isinstance(node, (ast.Import, ast.ImportFrom)) and node not in statements:
            names.update((alias.asname or alias.name).partition(".")[0] for alias in node.names)
        elif isinstance(node, (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)):
            names.add(node.name)
        elif isinstance(node, ast.Name) and not isinstance(node.ctx, ast.Load):
            names.add(node.id)
        elif isinstance(node, ast.arg):
            names.add(node.arg)
    return names
