"""Parses the settings file into dotted keys. It goes on past a mistake, as other sections may be valid."""

import re
from contextlib import suppress
from pathlib import Path
from typing import Any, Dict, Iterator, List, Mapping, NamedTuple, Tuple

import msgspec

FILE_VERSION = 1
_HEADER = re.compile(r"""^[ \t]*\[+[ \t]*['"]?([a-zA-Z][\w.-]*)""", re.MULTILINE)  # even if it is not closed
_KEY = re.compile(r"\s*([\w.-]+)\s*[=:]")
_LINE_NUMBER = re.compile(r"(?<=at line )\d+")
_DEEP_KEY = re.compile(r"""\.(?:[\w \t"'-]+\.){64}""")
_MAX_SALVAGED_LINES = 2000


class Mistake(NamedTuple):
    key: str  # the setting or section that it is in, or empty for the whole file
    message: str


def parse_settings(text: str, config: Path) -> Tuple[Dict[str, Any], List[Mistake]]:
    """Returns the values that can be read, by lower-case "section.key", and what is wrong with the rest."""
    errors: List[Tuple[str, str]] = []
    try:
        pairs = _pairs(text)
    except ValueError as error:
        pairs, errors = _salvage(text) if text.count("\n") <= _MAX_SALVAGED_LINES else ([], [])
        errors = errors or [("", str(error))]
    fix = "write `key = value` under `[section]`, with text in 'quotes'"
    mistakes = [Mistake(key.lower(), f"{config}: not valid TOML: {error}; {fix}") for key, error in errors]
    values: Dict[str, Any] = {}
    repeated = set()
    for key, value in pairs:
        if key.lower() in values:
            repeated.add(key.lower())
            mistakes.append(Mistake(key.lower(), f"{config}: {key} is given twice; keep one"))
        values[key.lower()] = value
    version = values.pop("version", FILE_VERSION)
    if version != FILE_VERSION:
        known = f"jink reads version {FILE_VERSION}; write `version = {FILE_VERSION}`, or upgrade"
        mistakes.insert(0, Mistake("", f"{config}: version = {version!r}, but {known}"))
    return {key: value for key, value in values.items() if key not in repeated}, mistakes


def _pairs(toml: str) -> List[Tuple[str, Any]]:
    """Parses TOML into dotted keys and values, or raises a ValueError."""
    if _DEEP_KEY.search(toml):  # the parser's memory grows with the square of a key's depth
        raise ValueError("it is nested too deeply")
    try:
        return list(_flattened(msgspec.toml.decode(toml), ""))
    except msgspec.DecodeError as error:
        raise ValueError(str(error)) from None
    except RecursionError:
        raise ValueError("it is nested too deeply") from None


def _flattened(table: Mapping[str, Any], prefix: str) -> Iterator[Tuple[str, Any]]:
    for key, value in table.items():
        if isinstance(value, dict):
            yield from _flattened(value, f"{prefix}{key}.")
        else:
            yield prefix + key, value


def _salvage(text: str) -> Tuple[List[Tuple[str, Any]], List[Tuple[str, str]]]:
    """Parses each section alone, and one that fails line by line. Returns the pairs, and each error's key."""
    headers = [(0, ""), *((found.start(), found[1]) for found in _HEADER.finditer(text))]
    pairs, errors, seen = [], [], set()
    for (start, section), (end, _) in zip(headers, [*headers[1:], (len(text), "")]):
        block, lines_before, prefix = text[start:end], text.count("\n", 0, start), section and f"{section}."
        if section in seen:
            errors.append((section, f"[{section}] is given twice (at line {lines_before + 1})"))
        seen.add(section)
        try:
            pairs += _pairs("\n" * lines_before + block)
        except ValueError as error:
            lines, number = block.split("\n"), _LINE_NUMBER.search(str(error))
            key = number and _KEY.match(lines[min(int(number[0]) - lines_before, len(lines)) - 1])
            errors.append((prefix + key[1] if key else section, str(error)))
            for line in lines[bool(section) :]:
                with suppress(ValueError):
                    pairs += [(prefix + name, value) for name, value in _pairs(line)]
    return pairs, errors
