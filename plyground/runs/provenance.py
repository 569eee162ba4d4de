"""A folder's run.json: the settings, the release and the user's code that its work came from."""

import json
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, Self

from plyground.util.errors import PlygroundError, brief
from plyground.util.files import read_json, write_text
from plyground.util.version import __version__

RUN_FILE = "run.json"
#: Begins the name of the digest of one of our own objects, whose options a release may rename.
OURS = "the options of "
_FORMAT = 2
_MOST_NAMES = 5


@dataclass
class Provenance:
    settings: dict[str, Any]
    version: str = __version__
    #: By name, what `code_digests` gave as the run began, and as it stopped: an agent that counts
    #: its calls is still the same agent. None where that is not known.
    code: dict[str, list[str]] | None = None

    @classmethod
    def read(cls, folder: Path) -> Self:
        stored = read_json(path := folder / RUN_FILE, newest=_FORMAT)
        settings, code = stored.get("settings"), stored.get("code")
        if not isinstance(settings, dict):
            raise PlygroundError(f"Cannot resume: {path} is damaged: it has no settings.")
        is_whole = isinstance(code, dict) and all(isinstance(one, list) for one in code.values())
        return cls(settings, str(stored.get("version", "0.1.0")), code if is_whole else None)

    def write(self, folder: Path) -> None:
        write_text(folder / RUN_FILE, json.dumps({"format": _FORMAT, **asdict(self)}))

    def check_settings(self, folder: Path, settings: Mapping[str, Any]) -> None:
        # A setting that the earlier run did not record is one that a later release added.
        changes = "; ".join(
            f"{name} was {brief(value)} and is now {brief(settings.get(name))}"
            for name, value in self.settings.items()
            if settings.get(name) != value
        )
        if changes:
            raise PlygroundError(
                f"Cannot resume {folder} with other settings: {changes}. "
                "Go back to those, or start again with --force."
            )

    def edits(self, code: Mapping[str, str]) -> str:
        """The names of the code that is known to have changed, for a message."""
        if self.code is None:
            return ""
        names = [name for name in self.code | {**code} if code.get(name) not in self._known(name)]
        if self.version != __version__:
            names = [name for name in names if not name.startswith(OURS)]
        return ", ".join(names[:_MOST_NAMES]) + " and more" * (len(names) > _MOST_NAMES)

    def adopt(self, folder: Path, code: Mapping[str, str]) -> None:
        """Record that the folder's work holds for this release and this code."""
        if self.version != __version__ or self.code is None or self.edits(code):
            self.version, self.code = __version__, {name: [one] for name, one in code.items()}
            self.write(folder)

    def note_stop(self, folder: Path, code: Mapping[str, str]) -> None:
        """Record the values that the run itself has left in the user's objects."""
        known = self.code or {}
        if moved := [name for name in known if name in code and code[name] not in known[name]]:
            self.code = known | {name: [known[name][0], code[name]] for name in moved}
            self.write(folder)

    def _known(self, name: str) -> list[str]:
        return (self.code or {}).get(name, [])
