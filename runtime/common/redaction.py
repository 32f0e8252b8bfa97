"""Hides secrets in URLs and GStreamer pipelines, by showing only the parts that are known to be harmless.

A secret can be in a user name, a password, a path, a query or any element's property, so no list of
secret words would be complete.
"""

import re
from typing import List, Match, Tuple

HIDDEN = "***"

_HOST = re.compile(r"(?:[\w.-]*|\[[0-9a-fA-F:.]+\])(?::\d{1,5})?")
_LOCAL_PATH = r"\.{0,2}/[\w./:+-]*"
# The words of which cameras' usual paths are made, as in /Streaming/Channels/101 or /h264Preview_01_main.
_PATH_WORDS = (
    "amp|av|axis|cam|camera|cgi|ch|channel|channels|h26[45]|left|live|main|media|mjpe?g|mp4|onvif|path|"
    "preview|profile|realmonitor|right|sdp|stream|streaming|sub|test|unicast|video"
)
_HARMLESS_SEGMENT = re.compile(rf"(?:(?:{_PATH_WORDS})|[._-]|\d{{1,3}}(?!\d)){{0,6}}", re.IGNORECASE)

_HARMLESS_PROPERTIES = (
    "address|buffer-mode|clock-rate|device|encoding-name|exposuretimerange|flip-method|format|framerate|"
    "gainrange|height|io-mode|latency|leaky|max-size-buffers|max-size-bytes|max-size-time|media|method|name|"
    "num-buffers|pattern|payload|pixel-aspect-ratio|port|protocols|sensor-id|sensor-mode|timeout|width"
)
_PLAIN = r"""(?:[\w./:()+-]+|'[\w. -]*'|"[\w. -]*")"""
_HARMLESS_FIELD = rf"(?:(?:{_HARMLESS_PROPERTIES})\s*=\s*{_PLAIN}|[\w-]+\s*=\s*(?:true|false))"
_ELEMENT_OR_MEDIA_TYPE = r"(?:[a-z][a-z0-9_]*(?:\.\w*)?|[a-z]+/[\w.-]+(?:\(memory:\w+\))?)"
_MORE_FIELDS = rf"(?:\s*,\s*{_HARMLESS_FIELD})*,?"
_HARMLESS_HEAD = re.compile(rf"""(['"]?)(?:caps=)?{_ELEMENT_OR_MEDIA_TYPE}{_MORE_FIELDS}\1""")
_HARMLESS_ASSIGNMENT = re.compile(
    rf"{_HARMLESS_FIELD}{_MORE_FIELDS}|(?:location|uri)\s*=\s*{_LOCAL_PATH}", re.IGNORECASE
)
# An unclosed quote runs to the end.
_WORD = re.compile(r"""([a-zA-Z][\w:.-]{0,63}\s*=\s*)?((?:"(?:\\.|[^"\\])*"?|'[^']*'?|\\.?|[^\s"'\\])+)""")

_SCHEME = r"[a-zA-Z][a-zA-Z0-9+]{1,15}:/+"  # pathlib makes one slash of two
_PIPELINE_START = re.compile(r"\b(?i:gst):(?=.{0,4096}=)|\b(?=\w{1,32}(?:src|bin3?)\s+[\w-]+\s*=)", re.DOTALL)
_CLAUSE_END = re.compile(r"[:;]\s(?!\s*(?:!|[\w-]+\s*=))")
# A password may hold spaces, so a URL runs at least to the last @ of its clause. Then those with no scheme.
_URL_IN_TEXT = re.compile(
    rf"{_SCHEME}(?:(?:(?![:;] |{_SCHEME}).){{0,512}}@)?\S*"
    rf"|(?<!\S)(?!\S{{0,512}}?{_SCHEME})(?=\S{{1,512}}:\S{{0,512}}@|\S{{1,512}}\?[\w-]+=)\S+"
)
_QUOTED = re.compile('["“]([^"“”]*)["”]?')


def redact_source(source: str) -> str:
    """Returns a URL, a pipeline or a file's name as it may be shown."""
    if source[:4].lower() == "gst:":
        return source[:4] + _redact_pipeline(source[4:], in_prose=False)[0]
    if re.match(_SCHEME, source):
        return _redact_url(source)
    return redact(source)


def redact(message: str) -> str:
    """Returns a message with each URL and pipeline in it as it may be shown. Twice gives the same as once."""
    pieces, pipeline = [], ""
    while start := _PIPELINE_START.search(message):
        prose = _redact_urls(_redact_quotes(message[: start.end()], pipeline))
        pipeline, message = _redact_pipeline(message[start.end() :], in_prose=True)
        pieces += [prose, pipeline]
    return "".join([*pieces, _redact_urls(_redact_quotes(message, pipeline))])


def redact_gstreamer_error(error: str, pipeline: str) -> str:
    """Returns GStreamer's complaint about a pipeline, without the hidden parts that it quotes."""
    return _redact_urls(_redact_quotes(error, _redact_pipeline(pipeline, in_prose=False)[0]))


def _redact_urls(text: str) -> str:
    def replace(found: Match[str]) -> str:
        url = found[0].rstrip("""'"”`)],;:.""")
        return _redact_url(url) + found[0][len(url) :]

    return _URL_IN_TEXT.sub(replace, text)


def _redact_url(url: str) -> str:
    """Keeps the scheme, the host, the port and a path of usual words."""
    if re.fullmatch(rf"\w+:(?://{_LOCAL_PATH}|/dev/[\w./:,+-]*)", url):
        return url
    scheme = found[0] if (found := re.match(_SCHEME, url)) else ""
    credentials, at, place = url[len(scheme) :].rpartition("@")
    place, query = re.fullmatch("([^?#]*)(.*)", place, re.DOTALL).groups()  # type: ignore[union-attr]
    host, *segments = place.split("/")
    # After a slash, an @ may end a password, or lie in the middle of a token.
    if re.search("[/?#]", credentials) or not _HOST.fullmatch(host):
        return scheme + HIDDEN
    if not all(map(_HARMLESS_SEGMENT.fullmatch, segments)):
        segments = [HIDDEN]
    return scheme + (at and HIDDEN + at) + "/".join([host, *segments]) + (query and query[0] + HIDDEN)


def _redact_pipeline(text: str, in_prose: bool) -> Tuple[str, str]:
    """Returns the pipeline that begins the text, and what follows it. In prose it ends with its clause."""
    words: List[str] = []
    is_head = True
    for found in _WORD.finditer(text):
        name, value = found[1] or "", found[2]
        ends = in_prose and _CLAUSE_END.match(text, found.end() - 1)
        word = _redact_word(name, value[:-1] if ends else value, is_head)
        if word != HIDDEN or not (words and words[-1].endswith(HIDDEN)):
            words.append(word)
        if ends:
            return " ".join(words), text[found.end() - 1 :]
        is_head = word == "!"
    return " ".join(words), ""


def _redact_word(name: str, value: str, is_head: bool) -> str:
    """`name` ends in its equals sign, if there is one. A head is an element's name, or a caps filter."""
    word = name + value
    if word == "!" or _HARMLESS_ASSIGNMENT.fullmatch(word):
        return word
    if is_head and all(map(_HARMLESS_HEAD.fullmatch, word.split("!"))):
        return word
    if name.startswith("caps") and _HARMLESS_HEAD.fullmatch(value):
        return word
    url = value.strip("'\"")
    is_url = re.match(r"(location|uri)\b", name) and re.match(_SCHEME, url)
    return name + (_redact_url(url) if is_url else HIDDEN)


def _redact_quotes(text: str, pipeline: str) -> str:
    """Hides from the first quotation that the redacted pipeline does not show, to the last quote."""
    if HIDDEN in pipeline:
        shown = {*re.findall(r"[\w./:+-]+", pipeline), *re.findall(r"[\w.-]+", pipeline), HIDDEN}
        for found in _QUOTED.finditer(text):
            if shown.isdisjoint((found[1], found[1].rstrip("0123456789"))):  # as in rtspsrc0
                end = max(found.end() - 1, *map(text.rfind, '"”'))
                return f'{text[: found.start()]}"{HIDDEN}"{text[end + 1 :]}'
    return text
