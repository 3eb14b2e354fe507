"""Optional dependencies."""

from importlib import import_module

from csvm.base.errors import CsvmError


class MissingExtra(CsvmError, ImportError):
    """So that `except ImportError` can guard `import csvm.svm`."""


def require_extra(extra: str, module: str, needed_by: str) -> None:
    try:
        import_module(module)
    except ImportError:
        # By path, because the name csvm on PyPI belongs to another project.
        raise MissingExtra(
            f"{needed_by} needs the {extra} extra. "
            f"In csvm's source folder, run: pip install '.[{extra}]'"
        ) from None
