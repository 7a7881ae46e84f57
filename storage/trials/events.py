"""Keeping a trial's values together: one event's answer and time, from one row or several."""

import difflib
from collections.abc import Collection as Values
from collections.abc import Iterator, Mapping
from itertools import groupby, pairwise

from patchyard.storage.listing import suffix
from patchyard.storage.names import PICTURE_SUFFIXES, unwrap
from patchyard.storage.problems import quoted, some
from patchyard.storage.tables import Need
from patchyard.storage.tables.cells import first_item, is_missing, items
from patchyard.storage.trials.sheet import Cells, Sheet


def is_picture(cell: str) -> bool:
    return suffix(unwrap(cell)) in PICTURE_SUFFIXES


def join_rows(sheet: Sheet, needs: Mapping[str, Need], real: Values[str]) -> None:
    """Gather what the rows of a trial hold in the row of its answer, and drop the others.

    Times are not gathered: those of other rows belong to other events.
    """
    columns, missing = sheet.table.columns, sheet.table.form.missing
    shown = sheet.cells(needs["stimulus"])
    answers = sheet.cells(needs["response"], real=real, listed=True)
    if needs["trial"].columns:
        keys = list(
            zip(
                sheet.names(),
                sheet.table.parts,
                *(columns[c] for c in needs["trial"].columns),
                strict=True,
            )
        )
        trials = [list(rows) for key, rows in groupby(sheet.kept, keys.__getitem__) if key[-1]]
    else:
        trials = list(_from_each_stimulus(sheet, shown, answers, needs["confidence"]))
        if trials:
            sheet.notice("each stimulus is joined with what the rows after it hold.", trials[0][0])
    gathered = [
        name for name in columns if name not in {*needs["rt"].columns, *needs["response"].columns}
    ]
    joined = []
    for rows in trials:
        main = next((row for row in rows if answers[row]), rows[0])
        for name in gathered:
            column = columns[name]
            first = name in needs["stimulus"].columns and not needs["trial"].columns
            order = rows[:1] if first else [main, *rows]
            values = (column[row] for row in order if not is_missing(column[row], missing))
            column[main] = next(values, column[order[0]])
        joined += [row for row in rows if row != main]
    sheet.drop("joined to the row of its answer", joined)


def _from_each_stimulus(
    sheet: Sheet, shown: Cells, answers: Cells, confidence: Need
) -> Iterator[list[int]]:
    """The rows from one stimulus to the next, if answers or confidence are never in its own row.

    Where the stimuli are pictures, other text in their column is a prompt or a fixation cross.
    """
    cells = set(shown.values()) - {""}
    stimuli = set(filter(is_picture, cells)) or cells
    starts = [row for row in sheet.kept if shown[row] in stimuli]
    prompts = {shown[row] for row in sheet.kept if answers[row]} - stimuli - {""}
    rated = sheet.cells(confidence, listed=True)
    late = any(any(c.values()) and not any(c[row] for row in starts) for c in (answers, rated))
    if late and len(stimuli) > len(prompts):
        owners = list(zip(sheet.names(), sheet.table.parts, strict=True))
        for start, stop in pairwise([*starts, len(sheet.kept)]):
            yield [
                row
                for row in range(start, stop)
                if owners[row] in (owners[start], ("", owners[start][1]))
            ]


def own_cells(sheet: Sheet, response: Need, other: Need, real: Values[str]) -> Cells:
    """The time or confidence of each answer: from the columns, and the click, that gave it."""
    columns = sheet.table.columns
    partners = _partners(list(response.columns), list(other.columns))
    sources = {c: sheet.cells(Need("", [c]), real=real, listed=True) for c in response.columns}
    merged = sheet.cells(other, listed=True)
    found, unequal = {}, []
    for row in sheet.kept:
        source = next(name for name in sources if sources[name][row])
        names = [partners[source]] if partners else other.columns
        cells = (columns[name][row] for name in names if name in columns)
        cell = (
            next((cell for cell in cells if not _is_blank(sheet, cell)), "") if merged[row] else ""
        )
        values, presses = items(cell), len(items(columns[source][row]))
        # Clicks that hit nothing have a time and no name, and come before the one that counts.
        extra = len(values) - presses if other.key == "rt" and cell else 0
        unequal += [row] * (extra > 0)
        found[row] = values[max(0, extra)]
    if unequal:
        sheet.notice(
            f"cells of {some(other.columns)} hold several clicks, with more times than answers. "
            "The answers are taken to be the last clicks.",
            unequal[0],
        )
    return found


def _is_blank(sheet: Sheet, cell: str) -> bool:
    return is_missing(first_item(cell), sheet.table.form.missing)


def _partners(responses: list[str], others: list[str]) -> dict[str, str]:
    """For each column of answers, the one of times that is named most like it, or in its place."""
    if len(responses) < 2 or len(others) < 2:
        return {}
    nearest = [difflib.get_close_matches(name, others, 1, cutoff=0)[0] for name in responses]
    if len(set(nearest)) == min(len(responses), len(others)):
        # With fewer columns of times, an answer that has none must not borrow another's.
        owners = {o: difflib.get_close_matches(o, responses, 1, cutoff=0)[0] for o in others}
        shared = len(others) < len(responses)
        pairs = zip(responses, nearest, strict=True)
        return {name: "" if shared and owners[other] != name else other for name, other in pairs}
    return dict(zip(responses, others, strict=True)) if len(responses) == len(others) else {}


def settle_double_answers(sheet: Sheet, needs: Mapping[str, Need], real: Values[str]) -> None:
    """Notice rows that fill two of the response columns, as when practice shares a trial's row.

    If each column has its own times, they are two events, and the trial's is the one that goes
    on in the next row. Otherwise the first column counts.
    """
    names = list(needs["response"].columns)
    if len(names) < 2:
        return
    each = {name: sheet.cells(Need("", [name]), real=real, listed=True) for name in names}
    filled = [[name for name in names if each[name][row]] for row in sheet.kept]
    events = bool(_partners(names, list(needs["rt"].columns)))
    doubles = [place for place, own in enumerate(filled) if len(own) > 1]
    used = {}
    for place in doubles:
        own, following = filled[place], filled[min(place + 1, len(filled) - 1)]
        used[place] = (
            following[0] if events and len(following) == 1 and following[0] in own else own[0]
        )
        for name in set(own) - {used[place]}:
            sheet.table.columns[name][sheet.kept[place]] = ""
    if doubles:
        sheet.notice(
            f"the row fills two of the response columns, {some(filled[doubles[0]])}, and "
            f'{quoted(used[doubles[0]])} is used. List no column of practice under "response".',
            sheet.kept[doubles[0]],
        )
