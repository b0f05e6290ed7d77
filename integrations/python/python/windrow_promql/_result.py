"""The result of a query."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from . import _native

if TYPE_CHECKING:
    import pandas
    import polars
    import pyarrow

MOST_SHOWN_LINES = 30


class Result:
    """The series that a query gave.

    As a table it has a row per point: a column for each label, `timestamp` in UTC and `value`, and `histogram` if
    there are native histograms. Any library that speaks Arrow reads it. In a notebook it draws itself.
    """

    def __init__(self, response: _native.QueryResponse, diagnostics: list[tuple[str, str]]) -> None:
        self._response = response
        self.warnings: list[str] = [text for _, text in diagnostics]
        """The texts of the warnings that the query gave."""

    def __len__(self) -> int:
        """The number of series."""
        return self._response.series

    def __arrow_c_stream__(self, requested_schema: Any = None) -> object:
        """The table, for Arrow's PyCapsule interface. Its schema is always its own."""
        return self._response.stream()

    def to_arrow(self) -> pyarrow.Table:
        """The table in pyarrow."""
        import pyarrow

        return pyarrow.table(self)

    def to_polars(self) -> polars.DataFrame:
        """The table in Polars."""
        import polars

        return polars.DataFrame(self)

    def to_pandas(self) -> pandas.DataFrame:
        """The table in pandas. This needs pyarrow too."""
        return self.to_arrow().to_pandas()

    def to_svg(self) -> str:
        """A line chart."""
        return self._response.svg()

    def _repr_svg_(self) -> str | None:
        # A notebook shows the text instead where there would be no line.
        return self.to_svg() if self._response.points > 1 and len(self) > 0 else None

    def __str__(self) -> str:
        """The table that the command prints."""
        return self._response.table().rstrip("\n")

    def __repr__(self) -> str:
        if self._response.points > 1 or len(self) == 0:
            return f"<Result of {self._response.query!r}: {len(self)} series at {self._response.points} times>"
        lines = str(self).splitlines()
        more = [f"… {len(self)} series in all"] if len(lines) > MOST_SHOWN_LINES else []
        return "\n".join(lines[:MOST_SHOWN_LINES] + more)
