"""One description of a summary, rendered as text for a terminal and as HTML for a notebook."""

from collections.abc import Sequence
from dataclasses import dataclass
from html import escape
from numbers import Integral, Real

LONGEST_NAME = 40


def shorten(text: str, limit: int = LONGEST_NAME) -> str:
    """One line of at most `limit` characters. The middle goes: names differ at their ends."""
    text = " ".join(text.splitlines())
    if len(text) <= limit:
        return text
    tail = (limit - 3) // 2
    return f"{text[: limit - 3 - tail]}...{text[-tail:]}"


def cell(value: object) -> str:
    """Counts in full, other numbers to four digits, and text as it is."""
    if isinstance(value, Integral):
        return f"{int(value):,}"
    if isinstance(value, Real):
        size = abs(float(value))
        return f"{float(value):,.0f}" if 1e3 <= size < 1e9 else f"{float(value) + 0.0:.4g}"
    return str(value)


@dataclass(frozen=True)
class Table:
    """Rows of text or numbers. The first `labels` columns are set left, and the others right."""

    header: Sequence[str]
    rows: Sequence[Sequence[object]]
    labels: int = 1

    def _cells(self) -> list[list[str]]:
        return [list(map(cell, row)) for row in (self.header, *self.rows)]

    def text(self) -> str:
        cells = self._cells()
        widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
        return "\n".join(
            "  ".join(
                text.ljust(widths[k]) if k < self.labels else text.rjust(widths[k])
                for k, text in enumerate(row)
            ).rstrip()
            for row in cells
        )

    def html(self) -> str:
        def line(row: list[str], tag: str) -> str:
            sides = ("left" if k < self.labels else "right" for k in range(len(row)))
            cells = (
                f'<{tag} style="text-align:{side}">{_markup(text)}</{tag}>'
                for side, text in zip(sides, row, strict=True)
            )
            return f"<tr>{''.join(cells)}</tr>"

        header, *rows = self._cells()
        body = "".join(line(row, "td") for row in rows)
        return f"<table><thead>{line(header, 'th')}</thead><tbody>{body}</tbody></table>"


def _markup(text: str) -> str:
    # Notebooks look for a formula between two `$`, but not across elements.
    return escape(text).replace("$", "<span>$</span>")


class Summarised:
    """Gives a result its `repr` and its notebook HTML, both from `_summary`."""

    def _summary(self) -> Sequence[str | Table]:
        """A title, then paragraphs and tables."""
        raise NotImplementedError

    def __repr__(self) -> str:
        parts = self._summary()
        return "\n\n".join(part if isinstance(part, str) else part.text() for part in parts)

    def _repr_html_(self) -> str:
        parts = [
            _markup(part).replace("\n", "<br>").join(("<p>", "</p>"))
            if isinstance(part, str)
            else part.html()
            for part in self._summary()
        ]
        return f"<div>{''.join(parts)}</div>"
