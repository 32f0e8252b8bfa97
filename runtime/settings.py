"""All settings: one TOML file, then `--set section.key=value`, then flags.

`python -m jink.runtime.settings docs/pilot/settings.md` writes the manual's table from their declarations.
"""

import difflib
import json
import math
import os
import re
import sys
from contextlib import suppress
from pathlib import Path
from typing import (
    Any,
    Collection,
    Dict,
    Iterator,
    List,
    Mapping,
    NamedTuple,
    Optional,
    Sequence,
    Set,
    Tuple,
    Union,
)

import msgspec
from msgspec import inspect

from .apps.animat.settings import AnimatSettings
from .apps.emg.settings import BridgeSettings
from .apps.uav.settings import UavSettings
from .camera.settings import ADDRESS, CameraSettings
from .common.files import read_bytes, read_text
from .common.redaction import HIDDEN, redact, redact_source
from .common.settings_file import Mistake, parse_settings
from .errors import InputError
from .flight.settings import FlightSettings
from .perception.detectors import DETECTORS, kind_of
from .perception.settings import AlarmSettings, DetectorSettings, MountSettings, NetworkSettings
from .record.settings import MAX_QUOTA_MB, RecordSettings, ViewSettings

SIGNING_KEY_FILE = "flight.signing_key_file"  # where people also put the key itself, by mistake
# Left out because it stands under a wrong heading, one of these could move the aircraft or delete recordings.
_CRITICAL = ("camera.", "alarm.", "mount.", "flight.", "record.quota_mb")
_MAX_MISTAKES = 50
_AHEAD_DEG = 20


class Settings(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """One section for each subject."""

    camera: CameraSettings = CameraSettings()
    detector: DetectorSettings = DetectorSettings()
    network: NetworkSettings = NetworkSettings()
    uav: UavSettings = UavSettings()
    alarm: AlarmSettings = AlarmSettings()
    mount: MountSettings = MountSettings()
    flight: FlightSettings = FlightSettings()
    record: RecordSettings = RecordSettings()
    view: ViewSettings = ViewSettings()
    bridge: BridgeSettings = BridgeSettings()
    animat: AnimatSettings = AnimatSettings()


DEFAULTS = Settings()
REFLEX_SECTIONS = ("camera", "detector", "network", "uav", "alarm", "mount", "flight")
BRIDGE_SECTIONS = ("bridge", "animat")


class Declaration(NamedTuple):
    """The declaration of one setting."""

    annotation: Any
    kind: inspect.Type
    default: Any
    description: str
    is_path: bool


def load_settings(
    config: Union[Path, str, None] = None,
    assignments: Sequence[str] = (),
    flags: Optional[Mapping[str, Any]] = None,
    base: Optional[Mapping[str, Any]] = None,
) -> Settings:
    """Loads checked settings. Flags override assignments, then the file, then `base` (a recording's).

    The mappings are keyed "section.key". A flag of None or an empty tuple was not given.
    """
    return load_leniently((), config, assignments, flags, base)[0]


def load_leniently(
    optional: Collection[str],
    config: Union[Path, str, None],
    assignments: Sequence[str] = (),
    flags: Optional[Mapping[str, Any]] = None,
    base: Optional[Mapping[str, Any]] = None,
) -> Tuple[Settings, List[str]]:
    """Loads as `load_settings` does, but for a command that can do without the `optional` sections.

    One of those with a mistake in the file takes its defaults. Returns the settings, and a line on each such.
    """
    declared = declarations()
    faulty: Dict[str, str] = {}  # each section's first mistake
    filed, mistakes = (
        ({}, []) if config is None else _checked_file(read_text(Path(config)), Path(config), declared)
    )
    for mistake in mistakes:
        sections = _sections_of(mistake.key, declared)
        if not sections.issubset(optional) or len(mistakes) > _MAX_MISTAKES:
            raise InputError(mistake.message)
        faulty = {**dict.fromkeys(sections, mistake.message), **faulty}
    filed = {key: value for key, value in filed.items() if _section(key) not in faulty.keys() - {"record"}}
    if "record" in faulty:  # it still records, but a quota that is not the user's must delete nothing
        filed["record.quota_mb"] = MAX_QUOTA_MB
    values = {**(base or {}), **filed, **_given(assignments, flags or {}, declared)}
    detector = values.get("detector.name", "")
    if detector not in DETECTORS and detector.lower() in ("auto", *DETECTORS):
        values["detector.name"] = detector.lower()
    composed = {}
    for section in Settings.__struct_fields__:
        try:
            composed[section] = _composed(section, values, base or {})
        except InputError as error:
            if section not in optional:
                raise
            faulty.setdefault(section, str(error))
    settings = Settings(**composed)
    return settings, [f"{_effect(section, settings)}: {redact(why)}" for section, why in faulty.items()]


def _effect(section: str, settings: Settings) -> str:
    """Says what follows from a mistake in an optional section."""
    if section != "record":
        return f"[{section}] is ignored"
    return "the quota is off" if settings.record.quota_mb == MAX_QUOTA_MB else "[record] is partly ignored"


def link_settings(config: Optional[Path], assignments: Sequence[str]) -> FlightSettings:
    """Returns as much of [flight] as can be read, whatever else is wrong, for telling the pilot what that is.

    It names no autopilot where the settings are ambiguous about which they mean.
    """
    declared = declarations()
    with suppress(InputError):
        text = read_bytes(config, 1).decode("utf-8-sig", "replace") if config else ""
        filed = _checked_file("\n".join(text.splitlines()), config or Path(), declared)[0]
        own = [each for each in assignments if _section(each.strip().lower()) == "flight"]
        flight: FlightSettings = _composed("flight", {**filed, **_given(own, {}, declared)}, {})
        if flight.system_id or not re.search(r"(?im)^[ \t]*[\w.]*sys[\w-]*id", text):  # however it is spelt
            return flight
    return FlightSettings()


def check_flyable(settings: Settings) -> None:
    """Refuses settings that a replay may have, but a live run may not."""
    name, mount = settings.detector.name, settings.mount
    if settings.flight.act and not kind_of(name).may_fly:
        raise InputError(
            f"detector {name} may alarm falsely, so it may not fly; drop --act or --detector, "
            "or add your own with may_fly=True"
        )
    if settings.flight.plan and max(abs(mount.yaw_deg), abs(mount.pitch_deg)) > _AHEAD_DEG:
        raise InputError(
            f"--plan flies nose first; turn the cameras, and [mount], to within {_AHEAD_DEG} degrees of ahead"
        )


def redacted_settings(values: Mapping[str, Any]) -> Dict[str, Any]:
    """Returns a run's settings, keyed "section.key", as they may be shown or recorded."""
    shown = {key: _redacted_value(value) for key, value in values.items()}
    # Only a run with an autopilot has read the file, which proves that this is a file's name.
    if shown.get(SIGNING_KEY_FILE) and not shown.get("flight.autopilot"):
        shown[SIGNING_KEY_FILE] = HIDDEN
    return shown


def declarations(section: type = Settings, prefix: str = "") -> Dict[str, Declaration]:
    """Returns every setting's declaration, by its dotted name."""
    found = {}
    for field in msgspec.structs.fields(section):
        default = field.default_factory() if callable(field.default_factory) else field.default
        if isinstance(default, msgspec.Struct):
            found.update(declarations(type(default), f"{prefix}{field.name}."))
            continue
        kind = inspect.type_info(field.type)
        notes = [part for part in _parts(kind) if isinstance(part, inspect.Metadata)]
        description = _annotation(kind, "description")
        is_path = any((note.extra or {}).get("path") for note in notes)
        found[prefix + field.name] = Declaration(field.type, kind, default, description, is_path)
    return found


def allowed(kind: inspect.Type) -> str:
    """Describes the values that a setting takes."""
    words = []
    for part in _parts(kind):
        if isinstance(part, (inspect.FloatType, inspect.IntType)):
            bounds = {"from": part.ge, "above": part.gt, "up to": part.le, "below": part.lt}
            noun = "a number" if isinstance(part, inspect.FloatType) else "a whole number"
            words.append(" ".join([noun, *(f"{w} {b:g}" for w, b in bounds.items() if b is not None)]))
        elif isinstance(part, inspect.LiteralType):
            words.append(" or ".join(json.dumps(value) for value in part.values))
        elif isinstance(part, inspect.EnumType):
            words.append(", ".join(json.dumps(member.value) for member in part.cls))
        elif isinstance(part, inspect.BoolType):
            words.append("true or false")
        elif isinstance(part, inspect.StrType):
            words.append("text")
        elif isinstance(part, inspect.CollectionType):
            words.append(f"a list, each item {allowed(part.item_type)}")
        elif isinstance(part, inspect.TupleType):
            items = (_annotation(item, "title") or allowed(item) for item in part.item_types)
            words.append(f"[{', '.join(items)}]")
    return " or ".join(words)


def _annotation(kind: inspect.Type, key: str) -> str:
    """Returns the `description` or the `title` that a type's `Meta` gives it."""
    notes = (part.extra_json_schema or {} for part in _parts(kind) if isinstance(part, inspect.Metadata))
    return " ".join(note.get(key, "") for note in notes).strip()


def _parts(kind: inspect.Type) -> Iterator[inspect.Type]:
    """Yields a type, and everything that it wraps or unites."""
    yield kind
    if isinstance(kind, inspect.Metadata):
        yield from _parts(kind.type)
    elif isinstance(kind, inspect.UnionType):
        for member in kind.types:
            yield from _parts(member)


def _plain(value: Any) -> Any:
    """Converts a path to text, and a NumPy value to numbers."""
    return os.fspath(value) if isinstance(value, os.PathLike) else value.tolist()


def _checked_file(
    text: str, config: Path, declared: Mapping[str, Declaration]
) -> Tuple[Dict[str, Any], List[Mistake]]:
    """Returns the file's valid values, and its mistakes."""
    (parsed, mistakes), values = parse_settings(text, config), {}
    for key, value in parsed.items():
        try:
            values[key] = _checked(key, value, declared, f"{config}: ", config.parent)
        except InputError as error:
            mistakes.append(Mistake(key, str(error)))
        if len(mistakes) > _MAX_MISTAKES:
            return {}, mistakes[: _MAX_MISTAKES + 1]
    return values, mistakes


def _given(
    assignments: Sequence[str], flags: Mapping[str, Any], declared: Mapping[str, Declaration]
) -> Dict[str, Any]:
    """Returns the checked values of the command line."""
    values = {}
    for assignment in [assignments] if isinstance(assignments, str) else assignments:
        name, equals, text = (part.strip() for part in assignment.partition("="))
        key = name.lower()
        if not equals:
            raise InputError(f"--set {assignment}: no value; write --set section.key=value")
        values[key] = _checked(key, _typed(text, declared.get(key)), declared, "--set: ")
    for key, value in flags.items():
        if value is not None and (plain := msgspec.to_builtins(value, enc_hook=_plain)) != ():
            values[key] = _checked(key, plain, declared, "")
    return values


def _section(key: str) -> str:
    return key.partition(".")[0]


def _sections_of(key: str, declared: Mapping[str, Declaration]) -> Set[str]:
    """Returns the sections that a mistake at this key may concern. An empty name stands for any."""
    namesakes = [name for name in declared if name.rpartition(".")[2] == key.rpartition(".")[2]]
    close = difflib.get_close_matches(_section(key), Settings.__struct_fields__, 1, 0.75)
    written = close[0] if close else _section(_nearest(key, declared)) if namesakes else ""
    if written in map(_section, namesakes):
        return {written}
    return {written, *(_section(name) for name in namesakes if name.startswith(_CRITICAL))}


def _typed(text: str, setting: Optional[Declaration]) -> Any:
    """Parses the value of a `--set`. The shell has removed any quotes, so what is not TOML is text."""
    takes_text = setting is not None and any(isinstance(p, inspect.StrType) for p in _parts(setting.kind))
    if takes_text and not text.startswith(("'", '"')):
        return text
    try:
        # People type True and .5, which TOML does not allow.
        toml = (
            text.lower() if text.lower() in ("true", "false") else re.sub(r"^(-?)\.(\d)", r"\g<1>0.\2", text)
        )
        return msgspec.toml.decode(f"value = {toml}")["value"]
    except (msgspec.DecodeError, RecursionError, ValueError):  # the last for a number of 5,000 digits
        return text


def _checked(
    key: str, value: Any, declared: Mapping[str, Declaration], origin: str, folder: Path = Path()
) -> Any:
    """Validates one value. A file's name is taken as relative to `folder`."""
    if key not in declared and (inside := [name for name in declared if name.startswith(f"{key}.")]):
        raise InputError(f"{origin}{key} is a section; name one of its settings, such as {inside[0]}")
    if key not in declared:
        raise InputError(f"{origin}unknown setting {key}; did you mean {_nearest(key, declared)}?")
    setting = declared[key]
    if isinstance(value, str) and any(isinstance(p, inspect.CollectionType) for p in _parts(setting.kind)):
        value = [value]
    try:
        if not isinstance(value, float) or math.isfinite(value):
            converted = msgspec.convert(_spelt_as_declared(value, setting.kind), setting.annotation)
            if not setting.is_path:
                return converted
            if key != "camera.sources" and any(map(ADDRESS.match, _each(converted))):
                raise InputError(f"{origin}{key} cannot be a URL; give a path on this computer")
            return _located(converted, folder)
    except msgspec.ValidationError:
        pass
    shown = HIDDEN if key == SIGNING_KEY_FILE else repr(_redacted_value(value))
    raise InputError(f"{origin}{key} cannot be {shown}; give {allowed(setting.kind)}")


def _redacted_value(value: Any) -> Any:
    """Returns a setting's value as it may be shown or recorded."""
    if isinstance(value, (list, tuple)):
        return type(value)(map(_redacted_value, value))
    return redact_source(value) if isinstance(value, str) else value


def _each(names: Union[str, Sequence[str]]) -> Sequence[str]:
    return [names] if isinstance(names, str) else names


def _spelt_as_declared(value: Any, kind: inspect.Type) -> Any:
    """Corrects the letter case of a choice, or of each in a list."""
    for part in _parts(kind):
        if isinstance(part, inspect.CollectionType) and isinstance(value, (list, tuple)):
            return [_spelt_as_declared(item, part.item_type) for item in value]
        if isinstance(part, (inspect.LiteralType, inspect.EnumType)) and isinstance(value, str):
            choices = part.values if isinstance(part, inspect.LiteralType) else [m.value for m in part.cls]
            value = next((choice for choice in choices if str(choice).lower() == value.lower()), value)
    return value


def _nearest(key: str, declared: Mapping[str, Declaration]) -> str:
    def likeness(name: str) -> float:
        # The last part alone counts too, for a right key in a wrong section or in none.
        pairs = ((key.lower(), name), (key.lower().rpartition(".")[2], name.rpartition(".")[2]))
        return sum(difflib.SequenceMatcher(None, *pair).ratio() for pair in pairs)

    return max(declared, key=likeness)


def _located(names: Any, folder: Path) -> Any:
    if isinstance(names, str):
        return names if ADDRESS.match(names) else str(folder / os.path.expanduser(names))
    return tuple(_located(name, folder) for name in names)


def _composed(section: str, values: Mapping[str, Any], base: Mapping[str, Any]) -> Any:
    """Makes one section, which checks its keys against each other."""
    tree: Dict[str, Any] = {}
    for key in (key for key in values if _section(key) == section):
        *tables, name = key.split(".")
        table = tree
        for each in tables:
            table = table.setdefault(each, {})
        table[name] = values[key]
    try:
        settings = msgspec.convert(tree, Settings)
    except msgspec.ValidationError as error:
        raise InputError(f"settings: {error}".replace("$.", "")) from None
    if settings.detector.name != base.get("detector.name"):  # a recording's may be its maker's own
        kind_of(settings.detector.name)
    return getattr(settings, section)


HEADER = "| setting | default | values | meaning |\n|---|---|---|---|\n"


def with_current_table(page: str) -> str:
    """Returns the manual's page with its last part, the table, written afresh."""
    rows = []
    for name, setting in declarations().items():
        default = "unset" if setting.default is None else f"`{json.dumps(setting.default)}`"
        rows.append(
            f"| `{name}` | {default} | {allowed(setting.kind)} | {setting.description.rstrip('.')} |\n"
        )
    return page.partition(HEADER)[0] + HEADER + "".join(rows)


if __name__ == "__main__":
    path = Path(sys.argv[1])
    path.write_text(with_current_table(path.read_text("utf-8")), "utf-8")
