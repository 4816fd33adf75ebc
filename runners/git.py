"""Runs git. Whatever a user named goes after `--end-of-options`, so it is never an option."""

import os
import subprocess
from collections.abc import Collection, Mapping
from contextlib import suppress
from pathlib import Path
from typing import IO

import psutil

from runners.errors import PacewatchError
from runners.redaction import redact
from runners.versions import best_name

# Git sets these inside a hook, and they would point every command at the caller's repository.
_LOCATION_VARIABLES = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_OBJECT_DIRECTORY")
_TIMEOUT = 1800


class GitError(PacewatchError):
    pass


class GitTimeoutError(GitError):
    pass


class Repository:
    def __init__(self, path: Path) -> None:
        self.path = path

    def run(
        self,
        *args: str,
        feed: bytes = b"",
        into: IO[bytes] | None = None,
        env: Mapping[str, str] | None = None,
        timeout: float | None = None,
    ) -> bytes:
        variables = {k: v for k, v in os.environ.items() if k not in _LOCATION_VARIABLES}
        variables |= env or {}
        variables |= {"GIT_TERMINAL_PROMPT": "0", "LC_ALL": "C"}
        # Without these, a stalled download would hold the repository's lock until the timeout.
        variables |= {"GIT_HTTP_LOW_SPEED_LIMIT": "1", "GIT_HTTP_LOW_SPEED_TIME": "120"}
        try:
            git = subprocess.Popen(
                ["git", "-C", str(self.path), *args],
                stdin=subprocess.PIPE,
                stdout=into or subprocess.PIPE,
                stderr=subprocess.PIPE,
                env=variables,
            )
        except FileNotFoundError:
            raise GitError("git is not installed, or not on PATH") from None
        seconds = _TIMEOUT if timeout is None else timeout
        with git:
            try:
                output, errors = git.communicate(feed, seconds)
            except subprocess.TimeoutExpired:
                raise GitTimeoutError(f"git {args[0]} did not finish in {seconds:g} s") from None
            finally:
                if git.returncode is None:
                    _kill_with_helpers(git.pid)
        if git.returncode:
            said = " ".join(errors.decode(errors="replace").strip().splitlines()[:3])
            raise GitError(f"git {args[0]} failed: {redact(said)}")
        return output or b""

    def text(self, *args: str) -> str:
        return self.run(*args).decode(errors="replace").strip()

    def resolve(self, revision: str) -> str | None:
        """The commit that a SHA, branch or tag names."""
        try:
            name = f"{revision}^{{commit}}"
            sha = self.text("rev-parse", "--verify", "--quiet", "--end-of-options", name)
        except (GitError, ValueError):  # ValueError: a NUL in the name.
            return None
        return sha if sha.isalnum() else None  # Git also accepts "^main", and answers "^SHA".

    def tag_of(self, sha: str) -> str | None:
        return best_name(self.text("tag", "--no-column", "--points-at", sha).split())

    def git_path(self, name: str) -> Path:
        """A file or folder inside `.git`, wherever that is kept."""
        return self.path / self.text("rev-parse", "--git-path", name)

    def read_file(self, sha: str, path: str) -> bytes | None:
        try:
            return self.run("cat-file", "blob", f"{sha}:{path}")
        except GitError:
            return None

    def file_size(self, sha: str, path: str) -> int:
        """0 if there is no such file."""
        try:
            return int(self.text("cat-file", "-s", f"{sha}:{path}"))
        except GitError:
            return 0

    def changed(self, base: str, head: str, globs: Collection[str]) -> list[str]:
        """The paths that match, and differ between two commits."""
        if not (paths := pathspecs(globs)) and globs:
            return []
        names = self.run("diff-tree", "-r", "--name-only", "-z", base, head, "--", *paths)
        return names.decode(errors="replace").split("\0")[:-1]

    def branch_point(self, tip: str, sha: str) -> str | None:
        """The newest of `tip`'s first parents that `sha` descends from.

        Unlike `git merge-base`, it stays the same when a merge commit takes `sha` in.
        """
        later = self.text("rev-list", "--first-parent", "--parents", tip, f"^{sha}")
        parents = later.splitlines()[-1].split()[1:] if later else [tip]
        return parents[0] if parents else None

    def write_pack(self, sha: str, file: IO[bytes]) -> None:
        """Packs one commit without its history.

        Unlike `git archive`, this ignores `export-ignore`, and unpacks to a real checkout.
        """
        objects = self.run("rev-list", "--objects", "--max-count=1", sha)
        self.run("pack-objects", "--stdout", "--quiet", feed=objects, into=file)

    @classmethod
    def from_pack(cls, pack: Path, sha: str, path: Path) -> "Repository":
        path.mkdir(parents=True)
        checkout = cls(path)
        checkout.run("init", "--quiet", "--template=")
        checkout.run("index-pack", "--stdin", feed=pack.read_bytes())
        (path / ".git" / "shallow").write_text(f"{sha}\n")
        checkout.run("checkout", "--quiet", "--detach", sha)
        return checkout


def pathspecs(globs: Collection[str]) -> list[str]:
    """Without the globs that lead out of the repository. They match nothing, and git would fail."""
    inside = (glob for glob in globs if os.path.normpath(glob).split("/")[0] not in ("", ".."))
    return [f":(glob){glob}" for glob in inside]


def _kill_with_helpers(pid: int) -> None:
    """Git reaches the network through child processes, which would hang on without it."""
    with suppress(psutil.NoSuchProcess):
        git = psutil.Process(pid)
        for process in [git, *git.children(recursive=True)]:
            with suppress(psutil.NoSuchProcess):
                process.kill()
