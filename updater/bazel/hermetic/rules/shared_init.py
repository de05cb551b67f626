# Other wheels may have parts of this package.
# mypy: ignore-errors

__path__ = __import__("pkgutil").extend_path(__path__, __name__)  # noqa: F821


def _become_the_owner():
    """If one of those wheels has a real __init__.py, that module takes the place of this one."""
    import importlib.machinery
    import importlib.util
    import sys
    from pathlib import Path

    for folder in __path__:
        spec = importlib.machinery.PathFinder.find_spec(__name__, [str(Path(folder).parent)])
        code = Path(spec.origin).read_bytes() if spec and spec.has_location else b""
        if code and b"# Other wheels may have parts of this package." not in code:
            spec.submodule_search_locations = [folder, *(other for other in __path__ if other != folder)]
            sys.modules[__name__] = module = importlib.util.module_from_spec(spec)
            spec.loader.exec_module(module)
            return


if len(__path__) > 1:
    _become_the_owner()
del _become_the_owner
