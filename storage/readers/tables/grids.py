"""Telling a table's format, and cutting it into rows, with nothing yet known of headers."""

import csv
import gzip
import io
import re
import warnings
import zipfile
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import count, tee

from charset_normalizer import from_bytes

from patchyard.storage.files import limits
from patchyard.storage.files.archives import Zipped, through_zip
from patchyard.storage.files.listing import is_hidden, suffix
from patchyard.storage.files.locations import Location
from patchyard.storage.readers.tables.records import (
    SPLIT,
    CutShort,
    Parts,
    Rows,
    parquet_rows,
    parse_records,
    record_rows,
    sheet_rows,
    unwrapped,
)
from patchyard.studies.errors import InputError
from patchyard.studies.tables import TableFormat
from patchyard.studies.wording import quoted, some

SUFFIXES = frozenset(
    {".csv", ".tsv", ".txt", ".dat", ".json", ".jsonl", ".ndjson", ".parquet"}
    | {".xlsx", ".xlsm", ".xls", ".ods"}
)
_ENCODINGS = ["utf_8", "utf_16", "utf_32", "cp1252"]
_BOM = "\ufeff"
_MOST_QUOTES = 1000  # in a line that is cut loosely, which takes time as their square
# At the start, or as a line of its own below some plain text.
_JSON = re.compile(r'\A(\{|\[\s*([\[{\]]|\Z))|^\[?\{"[^"\t\r\n][^\t\r\n]*(\}\]?\r?$|\Z)', re.M)
_EPRIME = "Open it in E-DataAid, and export it as tab-delimited text for Excel."
_RESAVE = "Save it as .xlsx or CSV, without a password."
_NOT_TABLES = {
    ".edat": f"an E-Prime data file. {_EPRIME}",
    ".edat2": f"an E-Prime data file. {_EPRIME}",
    ".edat3": f"an E-Prime data file. {_EPRIME}",
    ".psydat": "a PsychoPy pickle, which is never loaded. Give the .csv file saved beside it.",
    ".mat": "a MATLAB file. Export the table with writetable, as CSV.",
    ".pkl": "a pickle, which is never loaded. Export the table as CSV or Parquet.",
    ".sav": "an SPSS file. Export it as CSV.",
    ".ods": f"an OpenDocument spreadsheet. {_RESAVE}",
    ".numbers": f"a Numbers spreadsheet. {_RESAVE}",
}


@dataclass(frozen=True)
class Grid:
    """One way to see a file as rows: a sheet of it, or its text cut at one separator."""

    rows: Callable[[], Rows]
    sheet: str | None = None
    encoding: str | None = None
    separator: str | None = None
    open_ended: bool = False
    """The last line has no end, as when a file is cut short."""
    final: bool = False
    """If it has the columns, the grids after it, which lie within its records, are not tried."""


def open_grids(file: Location, form: TableFormat) -> Iterable[Grid]:
    """The grids that may hold the table. The content tells the format, whatever the extension."""
    if kind := _NOT_TABLES.get(suffix(file.name)):
        raise InputError(f"{file} is {kind}")
    limits.check_bytes(file, file.size(), limits.TABLE_BYTES, SPLIT)
    content = _unpacked(file, file.read())
    if content.startswith(b"PK\x03\x04"):
        return _sheets(file, content, form.sheet)
    if content.startswith(b"PAR1"):
        return [Grid(partial(parquet_rows, file, content))]
    if content.startswith(b"\xd0\xcf\x11\xe0"):
        raise InputError(f"{file} is an Excel 97 or a protected workbook. {_RESAVE}")

    encoding = form.encoding or _encoding(file, content)
    with _text(content, encoding) as text:
        start = text.read(4096).removeprefix(_BOM).lstrip()
    if start.startswith("*** Header Start ***"):
        raise InputError(
            f"{file} is a raw E-Prime log, not a table. Find its .edat file. {_EPRIME}"
        )
    if _JSON.search(start):
        limits.check_bytes(file, len(content), limits.JSON_BYTES, "Save it as CSV or Parquet.")
        nested = content.count(b"{") + content.count(b"[")
        limits.check_count(file, nested, 2 * limits.TABLE_ROWS, "objects and lists", SPLIT)
        records = parse_records(file, _text(content, encoding).read().removeprefix(_BOM))
        return _record_grids(file, records, encoding)
    lines = max(content.count(b"\n"), content.count(b"\r"))
    limits.check_count(file, lines - 1, limits.TABLE_ROWS, "rows", SPLIT)
    open_ended = not content.rstrip(b"\0").endswith((b"\n", b"\r"))
    rows = partial(_delimited, file, content, encoding)
    return [
        Grid(partial(rows, separator), None, encoding, separator, open_ended)
        for separator in form.separator or ",\t;| "
    ]


def _unpacked(file: Location, content: bytes) -> bytes:
    """The table in a .gz file, or the only one in a zip that is no workbook."""
    most = limits.TABLE_BYTES + 1
    if content.startswith(b"\x1f\x8b"):
        try:
            with gzip.open(io.BytesIO(content)) as packed:
                content = packed.read(most)
        except EOFError:
            raise CutShort(f"{file} is truncated. Copy it again.") from None
    elif isinstance(folder := through_zip(file), Zipped) and not folder.is_file():
        names = [name for name, _ in folder.walk() if not is_hidden(name)]
        if len(names) != 1:
            raise InputError(f"{file} holds {some(names)}. Name one, as in {file.name}/a.csv.")
        with (folder / names[0]).open() as stream:
            content = stream.read(most)
    limits.check_bytes(file, len(content), limits.TABLE_BYTES, SPLIT)
    return content


def _record_grids(file: Location, parts: Parts, encoding: str) -> Iterator[Grid]:
    if sum(map(len, parts)) == 1:
        parts = unwrapped(parts)
    for _ in range(4):
        yield Grid(partial(record_rows, file, parts), encoding=encoding, final=True)
        parts = unwrapped(parts)


def _encoding(file: Location, content: bytes) -> str:
    # A table is no prose, so how it looks must not count: the sample to judge is one byte.
    found = from_bytes(content, steps=1, chunk_size=1, threshold=100, cp_isolation=_ENCODINGS)
    if (best := found.best()) is None:
        raise InputError(
            f"{file} is not text in UTF-8, UTF-16 or Windows-1252. Save it as UTF-8, or name its "
            '"encoding", such as "cp932".'
        )
    return best.encoding


def _text(content: bytes, encoding: str) -> io.TextIOWrapper:
    return io.TextIOWrapper(io.BytesIO(content), encoding, newline="")


def _delimited(file: Location, content: bytes, encoding: str, separator: str) -> Rows:
    csv.field_size_limit(limits.LINE_BYTES)  # jsPsych writes whole pages and drawings into cells
    lines, again = tee(_short_lines(file, _text(content, encoding), separator))
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
    row: list[str] = []
    for number in count(1):
        first, line, width = reader.line_num, next(again, None), len(row)
        if line is None:
            return
        try:
            row = next(reader)
        except csv.Error as error:
            alone = reader.line_num == first + 1 and line.count('"') <= _MOST_QUOTES
            row = _cut_loosely(line, separator) if alone else []
            # With an odd number of marks, only the width of the row above shows that the cut fits.
            ended = "end of data" in str(error)
            if not row or (line.count('"') % 2 and (ended or len(row) != width)):
                last = ended and reader.line_num == first + 1
                raise (CutShort if last else InputError)(
                    f"{file}, row {number}: a quotation mark is not closed, or stands inside a "
                    f"cell ({error}). Mend the row, or copy the file again if it is truncated."
                ) from None
        for _ in range(reader.line_num - first - 1):
            next(again)
        yield number, row


def _cut_loosely(line: str, separator: str) -> list[str]:
    """The cells of a line whose writer did not double the quotation marks within a cell."""
    end = re.escape(separator)
    within = ".*?" if line.count('"') % 2 else '[^"]*(?:"[^"]*"[^"]*)*?'
    cell = rf''' *"({within})"{end}|([^{end}]*){end}'''
    return ["".join(found) for found in re.findall(cell, line.rstrip("\r\n") + separator)]


def _short_lines(file: Location, text: io.TextIOWrapper, separator: str) -> Iterator[str]:
    for line in text:
        if len(line) > limits.TABLE_COLUMNS:
            limits.check_bytes(f"{file}, one line", len(line), limits.LINE_BYTES, SPLIT)
            columns = line.partition('"')[0].count(separator)
            limits.check_count(file, columns, limits.TABLE_COLUMNS, "columns", SPLIT)
        yield line.lstrip(_BOM).rstrip("\x1a")  # the start of each joined file, and DOS's end


def _sheets(file: Location, content: bytes, wanted: str | None) -> list[Grid]:
    import openpyxl

    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        unpacked = sum(member.file_size for member in archive.infolist())
    limits.check_bytes(file, unpacked, limits.TABLE_BYTES, "Save the sheet as CSV.")
    with warnings.catch_warnings(action="ignore"):  # about styles, which are not read
        book = openpyxl.load_workbook(io.BytesIO(content), read_only=True, data_only=True)
    sheets = [sheet for sheet in book.worksheets if wanted in (None, sheet.title)]
    if not sheets:
        raise InputError(
            f'{file} has no sheet {quoted(wanted or "")}. Set "sheet" to one of '
            f"{some(book.sheetnames)}."
        )
    return [Grid(partial(sheet_rows, sheet), sheet=sheet.title) for sheet in sheets]
