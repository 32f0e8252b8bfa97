"""Parses YAML, JSON and OpenCV's XML into tables of text and lists, with their keys in lower case."""

import re
from typing import Any, Dict, List
from xml.etree import ElementTree

import yaml

from .model import RECOPY, CalibrationFault

MAX_VALUES = 50_000  # room for the corners of 200 views, which some programs save too


class _Loader(yaml.BaseLoader):
    """Builds only text, lists and tables, whatever their tags, and so passes over `!!opencv-matrix`."""

    def __init__(self, text: str) -> None:
        super().__init__(text)
        self._count = 0
        self._sizes: Dict[Any, int] = {}

    def compose_node(self, parent: Any, index: Any) -> Any:
        """Counts the values, and an alias as all that it stands for: a few lines can stand for billions."""
        before = self._count
        node = super().compose_node(parent, index)
        self._count += self._sizes.get(node, 1)
        self._sizes.setdefault(node, self._count - before)
        if self._count > MAX_VALUES:
            raise CalibrationFault(f"holds over {MAX_VALUES} values; keep only the cameras' matrices")
        return node


def tables_in(text: str) -> List[Dict[str, Any]]:
    """Returns the documents in a text. Empty where the text is no YAML, JSON or XML of tables."""
    try:
        if text.lstrip().startswith("<"):
            # Not with cv2.FileStorage, which some damaged files hang. A DOCTYPE could define a bomb.
            documents = [] if "<!DOCTYPE" in text else [_from_xml(ElementTree.fromstring(text.lstrip()))]
        else:
            standard = re.sub(r"(?im)^ *%YAML.*", "", text).expandtabs(4)  # OpenCV's `%YAML:1.0` is not YAML
            documents = [document for document in yaml.load_all(standard, _Loader) if document]
        return list(map(_lowered, documents)) if all(isinstance(each, dict) for each in documents) else []
    except yaml.MarkedYAMLError as error:
        line = f"line {error.problem_mark.line + 1}: " if error.problem_mark else ""
        raise CalibrationFault(
            f"{line}not valid YAML or JSON ({error.problem}); check it for tabs, odd spaces or a cut-off end"
        ) from None
    except ElementTree.ParseError as error:
        raise CalibrationFault(f"not valid OpenCV XML ({error}); {RECOPY}") from None
    except (yaml.YAMLError, RecursionError, OverflowError, ValueError):  # the last two from a bad \U escape
        return []


def _from_xml(element: ElementTree.Element) -> Any:
    if len(element) == 0:
        words = (element.text or "").replace('"', "").split()
        return words[0] if len(words) == 1 else words or None
    if element[0].tag == "_":  # OpenCV's name for each item of a list
        return list(map(_from_xml, element))
    return {child.tag: _from_xml(child) for child in element}


def _lowered(value: Any) -> Any:
    if isinstance(value, list):
        return list(map(_lowered, value))
    return {key.lower(): _lowered(item) for key, item in value.items()} if isinstance(value, dict) else value
