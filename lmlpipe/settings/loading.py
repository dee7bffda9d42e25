"""Read a study's YAML files and overrides into a `Config` for each trait."""

import glob
import re
from collections.abc import Hashable, Mapping, Sequence
from pathlib import Path
from typing import Any

import yaml

from lmlpipe.bundle import EXAMPLE_CONFIG
from lmlpipe.errors import InputError
from lmlpipe.io.ordering import natural_key
from lmlpipe.settings.config import Config, is_file_setting
from lmlpipe.settings.fields import declared
from lmlpipe.settings.traits import split_traits
from lmlpipe.settings.values import read_section

PATTERN = re.compile(r"[*?[]")


class _TextLoader(yaml.BaseLoader):
    """Keeps every value as typed, so that `no`, `007` and `5e-8` are read by the setting's type."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Hashable, Any]:
        keys = [key.value for key, _ in node.value]
        for index, (key, _) in enumerate(node.value):
            if key.value in keys[:index]:
                raise yaml.MarkedYAMLError(None, None, f"{key.value} is set twice", key.start_mark)
        return super().construct_mapping(node, deep)


def load_traits(files: Sequence[Path], overrides: Mapping[str, Any] = {}) -> dict[str, Config]:
    """Merge the files in order, then the overrides. Paths are absolute, and the files exist.

    With no file, this is the bundled study.
    """
    content: dict[str, Any] = {}
    paths = [Path(file).absolute() for file in files] or [EXAMPLE_CONFIG]
    for path in paths:
        layer = _read_layer(parse_yaml(path), path.parent, str(path))
        if path.resolve() == EXAMPLE_CONFIG:
            # It may lie in a read-only install.
            layer["outdir"] = str(Path(parse_yaml(path)["outdir"]).absolute())
        _merge(content, layer)
    _merge(content, _read_layer(overrides, Path.cwd(), "--config"))
    content.setdefault("outdir", str(paths[0].parent / Config().outdir))
    return _completed(content, str(paths[-1]), must_exist=True)


def module_traits(given: Mapping[str, Any]) -> dict[str, Config]:
    """From the `config:` of a Snakemake module, whose files another rule may have yet to make."""
    source = "The module's config"
    return _completed(_read_layer(given, Path(), source), source, must_exist=False)


def given_config(given: Mapping[str, Any]) -> Config:
    """From the sections that a program gives, for one trait."""
    source = "The arguments"
    return _completed(_read_layer(given, Path.cwd(), source), source, must_exist=True)[""]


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
        return read_section(content, Config, folder)
    except InputError as error:
        raise InputError(f"{source}: {error}") from None


def _merge(content: dict[str, Any], layer: Mapping[str, Any]) -> None:
    for key, value in layer.items():
        if isinstance(value, dict) and isinstance(content.get(key), dict):
            _merge(content[key], value)
        else:
            content[key] = value


def _completed(content: dict[str, Any], source: str, must_exist: bool) -> dict[str, Config]:
    try:
        if not (patterns := content.get("genotypes", {}).get("path")):
            raise InputError("genotypes.path is not set; it names the genotype files.")
        found = (path for pattern in patterns for path in _matches(pattern, must_exist))
        content["genotypes"]["path"] = list(dict.fromkeys(found))
        traits = split_traits(content)
        for name, kind, _ in declared(Config):
            path = next(iter(traits.values())).get(name)
            if must_exist and is_file_setting(kind) and path and not path.is_file():
                raise InputError(f"{name}: there is no file {path}.")
    except InputError as error:
        raise InputError(f"{source}: {error}") from None
    return traits


def _matches(pattern: str, must_exist: bool) -> list[str]:
    if not must_exist and not PATTERN.search(pattern):
        return [pattern]
    found = [path for path in glob.glob(pattern) if Path(path).is_file()]  # noqa: PTH207
    if not found:
        advice = "" if must_exist else " List by name the files that another rule makes."
        raise InputError(f"genotypes.path: there is no file {pattern}.{advice}")
    return sorted(found, key=natural_key)
