"""Read a study's settings, check them against the schema and fill in the defaults."""

import difflib
import glob
import math
import re
from collections.abc import Hashable, Iterator, Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import Any

import yaml

from lmlpipe.bundle import EXAMPLE_CONFIG, WORKFLOW
from lmlpipe.errors import InputError
from lmlpipe.io.ordering import natural_key

UNSET = (None, "", "~", "null")
YES = ("true", "yes", "on", "1")
NO = ("false", "no", "off", "0")


class _TextLoader(yaml.BaseLoader):
    """Keeps every value as typed, so that `no`, `007` and `5e-8` are read by the schema's type."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Hashable, Any]:
        keys = [key.value for key, _ in node.value]
        for index, (key, _) in enumerate(node.value):
            if key.value in keys[:index]:
                raise yaml.MarkedYAMLError(None, None, f"{key.value} is set twice", key.start_mark)
        return super().construct_mapping(node, deep)


@cache
def schema() -> dict[str, Any]:
    """The config's JSON Schema, with each section's file read in."""
    folder = WORKFLOW / "schemas"
    whole: dict[str, Any] = yaml.safe_load((folder / "config.schema.yaml").read_bytes())
    for name, section in whole["properties"].items():
        if "$ref" in section:
            whole["properties"][name] = yaml.safe_load((folder / section["$ref"]).read_bytes())
    return whole


def settings(rules: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, dict[str, Any]]]:
    """Each setting's dotted name and its part of the schema."""
    for name, rule in rules["properties"].items():
        if "properties" in rule:
            yield from settings(rule, f"{prefix}{name}.")
        else:
            yield prefix + name, rule


def load_config(files: Sequence[Path], overrides: Mapping[str, Any] = {}) -> dict[str, Any]:
    """Merge the files in order, then the overrides. Every key is present, and paths are absolute.

    With no file, this is the bundled study.
    """
    config: dict[str, Any] = {}
    paths = [Path(file).absolute() for file in files] or [EXAMPLE_CONFIG]
    for path in paths:
        layer = _read_layer(parse_yaml(path), path.parent, str(path))
        if path.resolve() == EXAMPLE_CONFIG:
            # It may lie in a read-only install.
            layer["outdir"] = str(Path(parse_yaml(path)["outdir"]).absolute())
        _merge(config, layer)
    _merge(config, _read_layer(overrides, Path.cwd(), "--config"))
    config.setdefault("outdir", str(paths[0].parent / schema()["properties"]["outdir"]["default"]))
    try:
        _validate(config)
        return _completed(config, schema(), "")
    except InputError as error:
        raise InputError(f"{paths[-1]}: {error}") from None


def parse_yaml(path: Path) -> Any:
    try:
        return yaml.load(path.read_bytes(), _TextLoader)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else "?"
        raise InputError(f"{path}, line {line}: {error.problem}.") from None
    except yaml.YAMLError:
        raise InputError(f"{path} is not YAML text in UTF-8.") from None


def _read_layer(content: Any, folder: Path, source: str) -> dict[str, Any]:
    if not isinstance(content, Mapping):
        raise InputError(f"{source} holds no settings. `lmlpipe init DIR` writes an example.")
    try:
        return dict(_typed(content, schema(), "", folder))
    except InputError as error:
        raise InputError(f"{source}: {error}") from None


def _typed(value: Any, rule: Mapping[str, Any], name: str, folder: Path) -> Any:
    """The value as the type that the schema asks for; one that is not is left to `_validate`."""
    kind = rule.get("type")
    if kind == "object" and isinstance(value, Mapping):
        typed = {}
        for key, item in value.items():
            full_name = f"{name}.{key}".lstrip(".")
            item_rule = rule.get("properties", {}).get(key) or rule["additionalProperties"]
            if not item_rule:
                raise InputError(f"there is no setting {full_name}.{_suggestion(full_name)}")
            if item not in UNSET:
                typed[str(key)] = _typed(item, item_rule, full_name, folder)
        return typed
    if kind == "array":
        items = value if isinstance(value, list) else [value]
        return [_typed(item, rule["items"], name, folder) for item in items]
    if isinstance(value, list | Mapping):
        return value
    if rule.get("format") in ("file", "files", "folder"):
        path = Path(str(value)).expanduser()
        if rule["format"] == "files":
            # Brackets in the study's own folder, or in a real file's name, are no pattern.
            exists = (folder / path).exists()
            return (
                glob.escape(str(folder / path)) if exists else str(glob.escape(str(folder)) / path)
            )
        return str(folder / path)
    return _scalar(str(value), rule)


def _scalar(text: str, rule: Mapping[str, Any]) -> Any:
    word = text.strip().lower()
    kind = rule.get("type")
    if "enum" in rule and kind == "string":
        return "none" if word in NO and "none" in rule["enum"] else word
    if kind == "boolean" and word in YES + NO:
        return word in YES
    if kind in ("number", "integer"):
        if word in NO:
            return 0
        if re.fullmatch(r"[+-]?[0-9]+", word):
            return int(word)
        try:
            number = float(word)
        except ValueError:
            return text
        if math.isfinite(number):
            return int(number) if kind == "integer" and number.is_integer() else number
    return text


def _suggestion(name: str) -> str:
    known = [key for key, _ in settings(schema())] + list(schema()["properties"])
    last = name.rpartition(".")[2].lower()
    close = difflib.get_close_matches(name.lower(), known, 1, 0.8) or [
        key for key in known if key.rpartition(".")[2] == last
    ]
    return f" Did you mean {close[0]}?" if close else " config/README.md lists every setting."


def _merge(config: dict[str, Any], layer: Mapping[str, Any]) -> None:
    for key, value in layer.items():
        if isinstance(value, dict) and isinstance(config.get(key), dict):
            _merge(config[key], value)
        else:
            config[key] = value


def _validate(config: Mapping[str, Any]) -> None:
    import jsonschema  # Slow to import, and `lmlpipe run` only parses.

    errors = jsonschema.Draft202012Validator(schema()).iter_errors(config)
    if (error := jsonschema.exceptions.best_match(errors)) is not None:
        name = ".".join(key for key in error.absolute_path if isinstance(key, str))
        raise InputError(f"{name}: {error.message}." if name else f"{error.message}.")


def _completed(value: Any, rule: Mapping[str, Any], name: str) -> Any:
    """With defaults (None where the schema has none), patterns expanded and files checked."""
    if "properties" in rule:
        return {
            key: _completed(
                (value or {}).get(key, item.get("default")), item, f"{name}.{key}".lstrip(".")
            )
            for key, item in rule["properties"].items()
        }
    if value is not None and rule.get("format") == "file" and not Path(value).is_file():
        raise InputError(f"{name}: there is no file {value}.")
    if value is not None and rule.get("items", {}).get("format") == "files":
        return list(dict.fromkeys(path for pattern in value for path in _matches(pattern, name)))
    return value


def _matches(pattern: str, name: str) -> list[str]:
    found = [path for path in glob.glob(pattern) if Path(path).is_file()]  # noqa: PTH207
    if not found:
        raise InputError(f"{name}: there is no file {pattern}.")
    return sorted(found, key=natural_key)
