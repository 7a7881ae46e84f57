"""How a table file is read, where the file itself cannot say."""

from typing import Literal

from pydantic import Field, field_validator

from patchyard.studies.fields import Label, Section, Several


class TableFormat(Section):
    """The keys of any section that reads a table. Most files need none of them."""

    columns: Several[Label] | None = None
    """The names of the columns, for a file with no header."""
    sheet: Label | None = None
    """The sheet of a workbook in which several hold the columns."""
    separator: str | None = Field(None, min_length=1, max_length=1, pattern=r'[^"\r\n]')
    """The character between cells. Default: comma, tab, semicolon, bar or space, by the header."""
    decimal: Literal[".", ","] | None = None
    """The decimal mark, where a number such as 1,234 could be read in two ways."""
    encoding: str | None = None
    """The text encoding, such as "cp1251". Default: UTF-8, UTF-16 or Windows-1252."""
    header_rows: int = Field(1, ge=1, le=100, strict=True)
    """The rows that the header takes, of which the first has the names. Qualtrics' are known."""
    missing: dict[str, Several[Label]] | Several[Label] | None = None
    """Cells that mean no value, besides empty ones, NA, NaN, None, NULL and undefined: a list for
    all columns, or one for each, as in { response = "0" }."""

    @property
    def codes(self) -> list[str]:
        """Those of `missing` that hold for every column."""
        return self.missing if isinstance(self.missing, list) else []

    @property
    def codes_by_column(self) -> dict[str, list[str]]:
        """The others. Reading a table empties their cells."""
        return self.missing if isinstance(self.missing, dict) else {}

    @field_validator("encoding")
    @classmethod
    def _known(cls, encoding: str | None) -> str | None:
        try:
            "a".encode(encoding or "utf-8")
        except LookupError:
            raise ValueError(f'"{encoding}" is no encoding; try "cp1252" or "utf-16"') from None
        return encoding
