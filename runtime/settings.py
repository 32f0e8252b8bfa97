"""All settings: one TOML file, then `--set section.key=value`, then flags."""

import difflib
import json
import math
import os
import re
from pathlib import Path
from typing import Any, Dict, Iterator, Mapping, NamedTuple, Optional, Sequence, Tuple, Union

import msgspec
from msgspec import inspect

from .animat.settings import AnimatSettings
from .bridge.settings import BridgeSettings
from .camera.settings import ADDRESS, CameraSettings
from .common.files import read_text
from .common.redaction import HIDDEN, redact_source
from .errors import InputError
from .flight.settings import FlightSettings
from .perception.detectors import DETECTORS, kind_of
from .perception.network.settings import NetworkSettings
from .perception.settings import AlarmSettings, DetectorSettings, MountSettings
from .record.settings import RecordSettings, ViewSettings
from .uav.settings import UavSettings

FILE_VERSION = 1
SIGNING_KEY_FILE = "flight.signing_key_file"  # where people also put the key itself, by mistake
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


class Declared(NamedTuple):
    """What a section says about one of its keys."""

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
    """Flags beat assignments, which beat the file, which beats `base`, such as a recording's settings.

    The mappings are keyed "section.key". A flag of None or an empty tuple was not given.
    """
    declared = declarations()
    values: Dict[str, Any] = dict(base or {})
    if config is not None:
        for key, value in _read_file(Path(config)).items():
            values[key] = _checked(key, value, declared, f"{config}: ", Path(config).parent)
    for assignment in [assignments] if isinstance(assignments, str) else assignments:
        name, equals, text = (part.strip() for part in assignment.partition("="))
        key = name.lower()
        if not equals:
            raise InputError(f"--set {assignment}: no value; write --set section.key=value")
        values[key] = _checked(key, _typed(text, declared.get(key)), declared, "--set: ")
    for key, value in (flags or {}).items():
        if value is not None and (plain := msgspec.to_builtins(value, enc_hook=_plain)) != ():
            values[key] = _checked(key, plain, declared, "")
    detector = values.get("detector.name", "")
    if detector not in DETECTORS and detector.lower() in ("auto", *DETECTORS):
        values["detector.name"] = detector.lower()
    settings = _composed(values)
    if settings.detector.name != (base or {}).get("detector.name"):  # a recording's may be its maker's own
        kind_of(settings.detector.name)
    return settings


def check_flyable(settings: Settings) -> None:
    """What a live run refuses, though a replay may have it."""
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


def declarations(section: type = Settings, prefix: str = "") -> Dict[str, Declared]:
    """Every setting, by its dotted name."""
    found = {}
    for field in msgspec.structs.fields(section):
        default = field.default_factory() if callable(field.default_factory) else field.default
        if isinstance(default, msgspec.Struct):
            found.update(declarations(type(default), f"{prefix}{field.name}."))
            continue
        kind = inspect.type_info(field.type)
        notes = [part for part in _parts(kind) if isinstance(part, inspect.Metadata)]
        description = " ".join((note.extra_json_schema or {}).get("description", "") for note in notes)
        is_path = any((note.extra or {}).get("path") for note in notes)
        found[prefix + field.name] = Declared(field.type, kind, default, description.strip(), is_path)
    return found


def allowed(kind: inspect.Type) -> str:
    """The values that a setting takes, in words."""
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
            words.append(f"[{', '.join(allowed(item) for item in part.item_types)}]")
    return " or ".join(words)


def _parts(kind: inspect.Type) -> Iterator[inspect.Type]:
    """A type, and everything that it wraps or unites."""
    yield kind
    if isinstance(kind, inspect.Metadata):
        yield from _parts(kind.type)
    elif isinstance(kind, inspect.UnionType):
        for member in kind.types:
            yield from _parts(member)


def _plain(value: Any) -> Any:
    """A path's text, or the numbers of one of NumPy's."""
    return os.fspath(value) if isinstance(value, os.PathLike) else value.tolist()


def _read_file(config: Path) -> Dict[str, Any]:
    try:
        table = msgspec.toml.decode(read_text(config))
    except msgspec.DecodeError as error:
        raise InputError(
            f"{config}: not valid TOML: {error}; write `key = value` under `[section]`, with text in 'quotes'"
        ) from None
    values = {}
    for key, value in _flattened(table, ""):
        if key.lower() in values:
            raise InputError(f"{config}: {key} is given twice, in different letter case; keep one")
        values[key.lower()] = value
    version = values.pop("version", FILE_VERSION)
    if version != FILE_VERSION:
        raise InputError(
            f"{config}: version = {version!r}, but jink reads version {FILE_VERSION}; "
            f"write `version = {FILE_VERSION}`, or upgrade"
        )
    return values


def _flattened(table: Mapping[str, Any], prefix: str) -> Iterator[Tuple[str, Any]]:
    for key, value in table.items():
        if isinstance(value, dict):
            yield from _flattened(value, f"{prefix}{key}.")
        else:
            yield prefix + key, value


def _typed(text: str, setting: Optional[Declared]) -> Any:
    """The value of a `--set`. The shell has eaten any quotes, so what is not TOML is text."""
    takes_text = setting is not None and any(isinstance(p, inspect.StrType) for p in _parts(setting.kind))
    if takes_text and not text.startswith(("'", '"')):
        return text
    try:
        # People type True and .5, which TOML does not allow.
        toml = (
            text.lower() if text.lower() in ("true", "false") else re.sub(r"^(-?)\.(\d)", r"\g<1>0.\2", text)
        )
        return msgspec.toml.decode(f"value = {toml}")["value"]
    except msgspec.DecodeError:
        return text


def _checked(
    key: str, value: Any, declared: Mapping[str, Declared], origin: str, folder: Path = Path()
) -> Any:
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
    """A choice, or each in a list, may be typed in any letter case."""
    for part in _parts(kind):
        if isinstance(part, inspect.CollectionType) and isinstance(value, (list, tuple)):
            return [_spelt_as_declared(item, part.item_type) for item in value]
        if isinstance(part, (inspect.LiteralType, inspect.EnumType)) and isinstance(value, str):
            choices = part.values if isinstance(part, inspect.LiteralType) else [m.value for m in part.cls]
            value = next((choice for choice in choices if str(choice).lower() == value.lower()), value)
    return value


def _nearest(key: str, declared: Mapping[str, Declared]) -> str:
    def likeness(name: str) -> float:
        # The last part alone counts too, for a right key in a wrong section or in none.
        pairs = ((key.lower(), name), (key.lower().rpartition(".")[2], name.rpartition(".")[2]))
        return sum(difflib.SequenceMatcher(None, *pair).ratio() for pair in pairs)

    return max(declared, key=likeness)


def _located(names: Any, folder: Path) -> Any:
    if isinstance(names, str):
        return names if ADDRESS.match(names) else str(folder / os.path.expanduser(names))
    return tuple(_located(name, folder) for name in names)


def _composed(values: Mapping[str, Any]) -> Settings:
    tree: Dict[str, Any] = {}
    for key, value in values.items():
        *sections, name = key.split(".")
        table = tree
        for section in sections:
            table = table.setdefault(section, {})
        table[name] = value
    try:
        return msgspec.convert(tree, Settings)
    except msgspec.ValidationError as error:  # a section's own check across its keys
        raise InputError(f"settings: {error}".replace("$.", "")) from None
