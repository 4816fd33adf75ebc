"""Keeps installed commits for reuse, under a disk cap."""

import os
import shutil
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from pathlib import Path

from runners.engine.install import install, site_at
from runners.home import number_setting
from runners.kinds.site import Site
from runners.protocol.jobs import Source
from runners.suite.schema import Suite

# Written last, so it marks a whole installation. It holds the size; its time is the last use.
_MARKER = "installed"


def pack_path(folder: Path, commit: str) -> Path:
    return folder / f"{commit}.pack"


@dataclass(frozen=True)
class Workspace:
    """The installations of one zone: a project's default branch, or one piece of unmerged code."""

    root: Path
    zone: str

    def folder(self, commit: str, suite: Suite) -> Path:
        return self.root / self.zone / f"{commit[:16]}-{suite.install_digest()[:8]}"

    def has(self, commit: str, suite: Suite) -> bool:
        return (self.folder(commit, suite) / _MARKER).exists()

    def site(
        self,
        source: Source,
        suite: Suite,
        pack: Path,
        host: Mapping[str, str],
        log: Callable[[str], None],
    ) -> Site:
        """Installs the commit from `pack`, unless it is installed already."""
        folder = self.folder(source.commit, suite)
        marker = folder / _MARKER
        if marker.exists():
            log(f"Reusing the installation of {source.commit[:10]}")
            marker.touch()
        else:
            log(f"Installing {source.commit[:10]}")
            shutil.rmtree(folder, ignore_errors=True)
            install(folder, site_at(folder, source.commit, suite, host, log), source, suite, pack)
            marker.write_text(str(_size(folder)))
        return site_at(folder, source.commit, suite, host, log)


def disk_cap() -> float:
    return number_setting("PACEWATCH_DISK_GB", 100) * 1e9


def trim(root: Path, cap_bytes: float, keep: Collection[Path]) -> None:
    """Deletes unfinished installations, then the least recently used ones beyond the cap."""
    whole = []
    for folder in root.glob("*/*-*"):
        marker = folder / _MARKER
        if marker.exists():
            whole.append((marker.stat().st_mtime, int(marker.read_text() or 0), folder))
        else:
            shutil.rmtree(folder, ignore_errors=True)
    total = sum(size for _, size, _ in whole)
    for _, size, folder in sorted(whole):
        if total > cap_bytes and folder not in keep:
            (folder / _MARKER).unlink()
            shutil.rmtree(folder, ignore_errors=True)
            total -= size


def _size(folder: Path) -> int:
    return sum(
        Path(parent, name).lstat().st_size for parent, _, names in os.walk(folder) for name in names
    )
