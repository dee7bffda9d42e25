"""Read each value as the type that its setting declares, whatever YAML made of it."""

import difflib
import glob
import math
import re
from collections.abc import Mapping
from dataclasses import fields, is_dataclass
from pathlib import Path
from types import UnionType
from typing import Any, Literal, Union, get_args, get_origin

from lmlpipe.errors import InputError, examples
from lmlpipe.settings.config import Config
from lmlpipe.settings.fields import Rule, declared

UNSET = (None, "", "~", "null")
YES = ("true", "yes", "on", "1")
NO = ("false", "no", "off", "0")
TRAITS = "phenotype.column"


def read_section(content: Any, section: Any, folder: Path, prefix: str = "") -> dict[str, Any]:
    """The settings that `content` gives, checked, with paths that start at `folder`."""
    if not isinstance(content, Mapping):
        raise InputError(f"{prefix[:-1]}: {content!r} is not a section of settings.")
    known = {each.name.removesuffix("_"): each for each in fields(section)}
    read: dict[str, Any] = {}
    for key, value in content.items():
        name = f"{prefix}{key}"
        if key not in known:
            raise InputError(f"there is no setting {name}.{_suggestion(name)}")
        kind: Any = known[key].type
        if value in UNSET:
            continue
        if is_dataclass(kind):
            read[key] = read_section(value, kind, folder, f"{name}.")
            continue
        rule = known[key].metadata["rule"]
        if get_origin(kind) in (Union, UnionType):
            kind = get_args(kind)[0]
        if rule.per_trait and isinstance(value, Mapping):
            kind = dict[str, kind]
        elif name == TRAITS and isinstance(value, list):
            kind = list[kind]
        try:
            read[key] = _value(value, kind, rule, folder)
        except InputError as error:
            raise InputError(f"{name}: {error}") from None
    return read


def _value(value: Any, kind: Any, rule: Rule, folder: Path) -> Any:
    if get_origin(kind) is dict:
        if not isinstance(value, Mapping):
            raise InputError(f"{value!r} is not a mapping, such as {{name: value}}.")
        given = ((str(key), item) for key, item in value.items() if item not in UNSET)
        return {key: _value(item, get_args(kind)[1], rule, folder) for key, item in given}
    if get_origin(kind) is list:
        return _list(value if isinstance(value, list | tuple) else [value], kind, rule, folder)
    if isinstance(value, list | tuple | Mapping):
        raise InputError(f"{value!r} is not a single value.")
    if kind is Path:
        return str(folder / Path(str(value)).expanduser())
    return _scalar(str(value), kind, rule)


def _list(values: Any, kind: Any, rule: Rule, folder: Path) -> list[Any]:
    (inner,) = get_args(kind)
    items = [_value(item, inner, rule, folder) for item in values]
    if inner is Path:
        # Brackets in the study's own folder, or in a real file's name, are no pattern.
        return [
            glob.escape(path)
            if Path(path).exists()
            else _value(item, Path, rule, Path(glob.escape(str(folder))))
            for path, item in zip(items, values, strict=True)
        ]
    fewest, most = rule.items
    if get_origin(inner) is not list:
        if len(items) < fewest or len(items) > (most or math.inf):
            limit = f"at least {fewest}" if len(items) < fewest else f"at most {most}"
            raise InputError(f"[{examples(items)}] must hold {limit}.")
        if rule.unique and len(set(items)) < len(items):
            raise InputError(f"{max(items, key=items.count)!r} is listed twice.")
    return items


def _scalar(text: str, kind: Any, rule: Rule) -> Any:
    word = text.strip().lower()
    if get_origin(kind) is Literal:
        choice = "none" if word in NO else word
        if choice not in get_args(kind):
            raise InputError(f"{text!r} is not one of {examples(get_args(kind), 20)}.")
        return choice
    if kind is bool:
        if word not in YES + NO:
            raise InputError(f"{text!r} is not true or false.")
        return word in YES
    return text if kind is str else _number(text, kind is int, rule)


def _number(text: str, whole: bool, rule: Rule) -> float:
    word = "0" if text.strip().lower() in NO else text.strip()
    try:
        number = int(word) if re.fullmatch(r"[+-]?[0-9]+", word) else float(word)
    except ValueError:
        number = math.nan
    if not math.isfinite(number) or (whole and number != int(number)):
        raise InputError(f"{text!r} is not a {'whole ' * whole}number.")
    if rule.most is not None and number > rule.most:
        raise InputError(f"{word} is greater than the maximum of {rule.most:,}.")
    if rule.least is not None and number < rule.least:
        raise InputError(f"{word} is less than the minimum of {rule.least:,}.")
    if rule.above is not None and number <= rule.above:
        raise InputError(f"{word} must be greater than {rule.above:,}.")
    return int(number) if whole else number


def _suggestion(name: str) -> str:
    known = [key for key, _, _ in declared(Config)] + [each.name for each in fields(Config)]
    last = name.rpartition(".")[2].lower()
    close = difflib.get_close_matches(name.lower(), known, 1, 0.8) or [
        key for key in known if key.rpartition(".")[2] == last
    ]
    if not close:
        return " config/README.md lists every setting."
    return f" Did you mean {' or '.join(close)}?"
