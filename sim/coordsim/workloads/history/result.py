"""What profiling found, and the file that keeps it."""

import json
from pathlib import Path
from typing import Any, Literal

import tomli_w
from msgspec import structs

from coordsim.errors import InputError
from coordsim.files import AnyPath, read_json, read_toml, write_text
from coordsim.kernel.events import Value
from coordsim.workloads.footprints import RepoProfile

FORMAT, VERSION = "coordsim-profile", 1


class History(Value):
    """What a repository's history shows. `repo` is the part that a scenario uses."""

    repository: str
    head: str
    changes: int
    files_per_change_mean: float
    method: Literal["merges", "nearby"]
    """What `conflict_rate` was measured on: real merges, or nearby changes if there were none."""
    merges_replayed: int
    conflict_rate: float
    nearby_pairs: int
    nearby_share_rate: float
    nearby_conflict_rate: float
    notes: tuple[str, ...]
    repo: RepoProfile

    def to_dict(self) -> dict[str, Any]:
        """Everything, as it is saved."""
        fitted = self.repo.model_dump(mode="json", exclude_unset=True)
        return {"format": FORMAT, "version": VERSION, **structs.asdict(self), "repo": fitted}

    def save(self, path: AnyPath) -> None:
        """Write TOML if the name ends in `.toml`, and otherwise JSON."""
        saved = self.to_dict()
        write_text(path, tomli_w.dumps(saved) if _is_toml(path) else json.dumps(saved, indent=2) + "\n")


def read_profile(path: AnyPath) -> RepoProfile:
    """The profile in a file that `History.save` wrote."""
    saved = read_toml(path) if _is_toml(path) else read_json(path)
    if not (isinstance(saved, dict) and saved.get("format") == FORMAT):
        raise InputError(f"{path}: this is not a profile; `coordsim profile REPO --out FILE` writes one")
    if saved.get("version") != VERSION:
        raise InputError(
            f"{path}: the profile has version {saved.get('version')!r:.20}, and this coordsim reads {VERSION}"
        )
    if not isinstance(saved.get("repo"), dict):
        raise InputError(f"{path}: the profile has no table of settings under 'repo'")
    try:
        return RepoProfile(**saved["repo"])
    except InputError as error:
        raise InputError(f"{path}, under 'repo': {error}") from None


def _is_toml(path: AnyPath) -> bool:
    return Path(path).suffix.lower() == ".toml"
