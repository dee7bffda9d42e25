"""R/qtl2's control file, which names a cross's other files. The Snakefile imports this."""

import json
import posixpath
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import yaml

from lmlpipe.errors import InputError, examples

CONTROLS = (".yaml", ".yml", ".json")
ENDINGS = (*CONTROLS, ".zip")


class Control:
    """What a control file says, with every value as the text that it holds."""

    def __init__(self, path: Path) -> None:
        self.path = path
        try:
            content = path.read_bytes()
            # JSON may be indented by tabs, which YAML forbids.
            if path.suffix.lower() == ".json":
                content = json.dumps(json.loads(content), ensure_ascii=False).encode()
            self._keys = yaml.load(content, yaml.BaseLoader)
        except (yaml.YAMLError, ValueError) as error:
            cause = " ".join(str(error).split())
            raise InputError(f"{path} cannot be read as R/qtl2's control file: {cause}") from None
        if not isinstance(self._keys, dict) or not self.texts("geno"):
            raise InputError(
                f"{path} is named like R/qtl2's control file, but names no genotypes under geno."
            )

    def texts(self, key: str) -> list[str]:
        """A key's value or list of values."""
        value = self._keys.get(key, [])
        values = value if isinstance(value, list) else [value]
        if not all(isinstance(it, str) for it in values):
            raise InputError(f"{self.path}: {key} must be one value or a list of values.")
        return [it for it in values if it not in ("null", "~")]

    def text(self, key: str, default: str = "") -> str:
        return next(iter(self.texts(key)), default)

    def codes(self, key: str) -> dict[str, str]:
        """A section such as `genotypes` or `sex`."""
        section: Any = self._keys.get(key) or {}
        if key == "cross_info" and isinstance(section, str):
            return {"file": section}
        if not isinstance(section, Mapping) or not all(type(it) is str for it in section.values()):
            raise InputError(f"{self.path}: {key} must give each code its meaning, as in A: 1.")
        return dict(section)

    def is_transposed(self, key: str) -> bool:
        return self.text(f"{key}_transposed").lower() in ("true", "yes", "y", "on")

    @property
    def map_key(self) -> str:
        return "pmap" if self.texts("pmap") else "gmap"

    def names(self) -> list[str]:
        """Of the files that are read, relative to this one's folder."""
        names = [it for key in ("geno", self.map_key, "pheno", "covar") for it in self.texts(key)]
        sections = ["sex", *["cross_info"] * (self.text("crosstype") == "f2")]
        names += [self.codes(key).get("file", "") for key in sections]
        return list(dict.fromkeys(filter(None, names)))


@contextmanager
def open_control(path: Path, scratch: Path) -> Iterator[Control]:
    """A zip file is unpacked into the new folder `scratch`, and errors name its members."""
    if path.suffix.lower() != ".zip":
        yield Control(path)
        return
    try:
        yield _unpacked(path, scratch)
    except InputError as error:
        raise InputError(str(error).replace(str(scratch), str(path))) from None


def _unpacked(path: Path, scratch: Path) -> Control:
    try:
        with zipfile.ZipFile(path) as archive:
            members = {posixpath.normpath(it): it for it in archive.namelist()}
            # macOS adds a hidden twin of each file.
            shown = [it for it in members if not posixpath.basename(it).startswith(".")]
            found = [it for it in shown if it.lower().endswith((".yaml", ".yml"))]
            found = found or [it for it in shown if it.lower().endswith(".json")]
            if len(found) != 1:
                raise InputError(
                    f"{path} holds {examples(found or shown)}. A zip file is read only if it has "
                    "one control file of R/qtl2, in YAML or JSON; unpack any other."
                )
            control = Control(Path(archive.extract(members[found[0]], scratch)))
            for name in control.names():
                member = posixpath.normpath(posixpath.join(posixpath.dirname(found[0]), name))
                if member not in members or member.startswith(("/", "../")):
                    raise InputError(f"{path} lacks {name}, which its control file names.")
                archive.extract(members[member], scratch)
    # zipfile raises RuntimeError for a password, or an unknown compression.
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError) as error:
        raise InputError(f"{path} cannot be unpacked ({error}). Copy it again.") from None
    return control
