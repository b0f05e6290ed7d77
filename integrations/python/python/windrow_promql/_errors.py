"""The exceptions and the warnings."""

import warnings
from collections.abc import Iterable


class WindrowError(Exception):
    """Every error of windrow."""


class QueryError(WindrowError, ValueError):
    """A query, a rule, a time or an option is wrong."""


class UnsupportedError(WindrowError):
    """The feature exists elsewhere, but not here."""


class InputError(WindrowError, ValueError):
    """The samples are wrong, or can be read in two ways. The message names the option that would help."""


class EvaluationError(WindrowError):
    """The query is valid and fails on this data, as when an operator matches many series to many."""


class LimitError(WindrowError):
    """The work exceeds a limit, or needs more than its memory budget."""


class StoredStateError(WindrowError):
    """The folder of a backfill is damaged, or belongs to other work."""


class IoError(WindrowError, OSError):
    """A file or a server failed."""


class PathNotFoundError(IoError, FileNotFoundError):
    """A path does not exist."""


class WindrowWarning(UserWarning):
    """The result may not be what was meant."""


class WindrowNote(WindrowWarning):
    """The result is right, but may surprise: how a file was read, why nothing matched, or an info of Prometheus."""


def warn(diagnostics: Iterable[tuple[str, str]]) -> None:
    """Pass on each level and text as a warning about the line that called the public function."""
    for level, text in diagnostics:
        warnings.warn(text, WindrowNote if level == "note" else WindrowWarning, stacklevel=3)
