"""Reads a CSV of people's results in the experiment: threshold, slope and reaction time."""

import re
from pathlib import Path
from typing import List, NamedTuple, Optional, Tuple

from ...common.csv_reader import CsvReader
from ...errors import InputError

ATHLETES = Path(__file__).with_name("athletes.csv")  # Table 2 of the paper
HEADER = "observer,threshold_deg,slope,reaction_s"
MAX_OBSERVERS = 5000
_MEASURES = "thres|(^|_)thr(_|$)", "slope", r"reaction|response_?time|(^|_)rt(_|$)"
_RANGES = (0.1, 90.0, "degrees"), (0.001, 10.0, "a degree"), (0.05, 10.0, "seconds")
_SPREAD = re.compile(r"(^|_)(sd|se|sem|std|err|error|ci|sim|simulation|simulated)(_|$)")
# A spreadsheet's last rows. The second kind could be someone's initials or name, unless it follows the first.
_SUMMARY = re.compile(
    "((grand|group) )?(total|sum|mean|average|avg|median|st(d|andard)?.? ?(dev|err)[a-z]*)[.:]?"
)
_STATISTIC = re.compile("(sd|se|sem|std|var|variance|min|minimum|max|maximum|n|count):?")
_NAME = re.compile("observer|subject|athlete|participant|player|person|name|(^|_)id$")


class Person(NamedTuple):
    name: str
    threshold_deg: float
    slope: float
    reaction_s: float


def read_observers(path: Path) -> List[Person]:
    sheet = CsvReader(path, 8, _columns, HEADER)
    name, measures, time_unit_s = sheet.layout
    if any(len(columns) > 1 for columns in measures):
        raise InputError(f"{path}: several columns could hold one measure; keep only {HEADER}")
    columns = [column for (column,) in measures]
    people: List[Person] = []
    summing = False
    for line, row in sheet.rows():
        given = "" if name is None else " ".join(row[name].split())
        summing = bool(_SUMMARY.fullmatch(given.lower()) or (summing and _STATISTIC.fullmatch(given.lower())))
        if summing:
            continue
        row = [cell.partition("\N{PLUS-MINUS SIGN}")[0] for cell in row]
        values = sheet.numbers(line, row, columns)
        values[2] *= time_unit_s
        for column, value, (low, high, unit) in zip(columns, values, _RANGES):
            if not low <= value <= high:
                raise sheet.fault(line, column, f"{row[column][:20]!r} is not {low:g} to {high:g} {unit}")
        people.append(Person(given or str(len(people) + 1), *values))
        if len(people) > MAX_OBSERVERS:
            raise InputError(f"{path}: more than {MAX_OBSERVERS} observers; split the file")
    if not people:
        raise InputError(f"{path}: no row follows the header; add one for each observer")
    return people


def _columns(names: List[str]) -> Optional[Tuple[Optional[int], List[List[int]], float]]:
    measures = [
        [i for i, name in enumerate(names) if re.search(pattern, name) and not _SPREAD.search(name)]
        for pattern in _MEASURES
    ]
    if not all(measures) or len({columns[0] for columns in measures}) < len(measures):
        return None
    first = None if any(0 in columns for columns in measures) or _SPREAD.search(names[0]) else 0
    name = next((i for i, name in enumerate(names) if _NAME.search(name)), first)
    return name, measures, 0.001 if re.search("_(ms|msec|milliseconds)$", names[measures[2][0]]) else 1.0
