"""Reads ShareGPT, ShareGPT4V and ShareGPT4Video lists."""

import json
import mimetypes
import os
import random
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from runners.errors import InputError
from runners.serving.prompts import Media, Prompt
from runners.suite.workload import Dataset, Modality

_MEDIA_KEYS = {"text": (), "image": ("image",), "video": ("video", "video_path")}
_MARKER = re.compile(r"<(image|video)>")
# ShareGPT4Video's caption list has no questions.
_DEFAULT_QUESTION = "Describe this in detail."
_NOT_ASKING = ("gpt", "chatgpt", "assistant", "bing", "bard", "bot", "model", "system")
_NAMED = 5


@dataclass(frozen=True)
class Entry:
    name: str
    text: str
    files: tuple[Path, ...]


class DatasetPrompts:
    """A list's entries for one modality, each media file once, in a seeded order."""

    def __init__(self, dataset: Dataset, modality: Modality, seed: int, root: Path) -> None:
        self._modality = modality
        self._file = _list_file(root / os.path.expanduser(dataset.path))  # noqa: PTH111
        folder = self._file.parent
        if dataset.media:
            folder = root / os.path.expanduser(dataset.media)  # noqa: PTH111
        unique = {entry.files or entry.text: entry for entry in self._entries(folder)}
        self.entries, missing = [], []
        for entry in unique.values():
            # Unlike Path.is_file, this answers False for a name that the system refuses.
            lost = [file for file in entry.files if not os.path.isfile(file)]  # noqa: PTH113
            if lost:
                missing.append(f"{entry.name}: {lost[0]} is missing")
            else:
                self.entries.append(entry)
        if missing and not (dataset.skip_missing and self.entries):
            raise self._refusal(missing)
        if not self.entries:
            raise InputError(f"{self._file} has no {modality} entries")
        random.Random(seed).shuffle(self.entries)

    def __call__(self, number: int) -> Prompt:
        entry = self.entries[number % len(self.entries)]
        if self._modality == "text":
            return Prompt(entry.text)
        usual = "image/jpeg" if self._modality == "image" else "video/mp4"
        try:
            media = [
                Media(self._modality, mimetypes.guess_type(file)[0] or usual, file.read_bytes())
                for file in entry.files
            ]
        except OSError as error:
            raise self._refusal([f"{entry.name}: {error.filename}: {error.strerror}"]) from None
        return Prompt(entry.text, tuple(media))

    def check(self, numbers: Sequence[int]) -> None:
        """Opens the media of the prompts that will be sent. A whole list would take hours."""
        chosen = dict.fromkeys(self.entries[number % len(self.entries)] for number in numbers)
        problems = [
            f"{entry.name}: {file} is unreadable ({reason})"
            for entry in chosen
            for file in entry.files
            if (reason := _unreadable(file, self._modality))
        ]
        if problems:
            raise self._refusal(problems)

    def _refusal(self, problems: Sequence[str]) -> InputError:
        more = [f"and {len(problems) - _NAMED} more"] if len(problems) > _NAMED else []
        lines = [f"{self._file} has entries whose media cannot be used:", *problems[:_NAMED], *more]
        return InputError("\n  ".join(lines))

    def _entries(self, folder: Path) -> Iterator[Entry]:
        for position, record in enumerate(_records(self._file), start=1):
            if not isinstance(record, dict):
                raise InputError(f"{self._file}: entry {position} is not an object")
            name = f"entry {str(record.get('id', record.get('video_id', position)))!r}"
            named: Any = next(filter(None, map(record.get, _MEDIA_KEYS[self._modality])), [])
            files = named if isinstance(named, list) else [named]
            if not all(isinstance(file, str) for file in files):
                raise InputError(f"{self._file}: {name}: expected a file name, not {named!r:.60}")
            question = _question(record.get("conversations"))
            if files or (question and self._modality == "text"):
                paths = tuple(folder / file.removeprefix("file://") for file in files)
                yield Entry(name, question or _DEFAULT_QUESTION, paths)


def _list_file(path: Path) -> Path:
    if not os.path.isdir(path):  # noqa: PTH112
        return path
    lists = sorted(file for file in path.glob("*.json*") if file.suffix in (".json", ".jsonl"))
    if len(lists) != 1:
        found = ", ".join(file.name for file in lists) or "none"
        raise InputError(
            f"{path} must hold one .json or .jsonl list (it has {found}); name the file"
        )
    return lists[0]


def _records(file: Path) -> Iterator[object]:
    skipped = 0
    try:
        with file.open(encoding="utf-8-sig") as lines:
            one_array = lines.read(4096).lstrip().startswith("[")
            lines.seek(0)
            if one_array:
                yield from json.load(lines)
                return
            for line in lines:
                if line.strip():
                    yield json.loads(line.rstrip())
                skipped += 1
    except OSError as error:
        raise InputError(f"cannot read the dataset {file}: {error.strerror}") from None
    except json.JSONDecodeError as error:
        line_number = skipped + error.lineno
        raise InputError(f"{file}: line {line_number} is not valid JSON: {error.msg}") from None
    except (ValueError, RecursionError) as error:
        raise InputError(f"{file} is not JSON in UTF-8: {error}") from None


def _question(turns: object) -> str:
    for turn in turns if isinstance(turns, list) else []:
        if isinstance(turn, dict) and _speaker(turn) not in _NOT_ASKING:
            return _MARKER.sub("", str(turn.get("value") or turn.get("content") or "")).strip()
    return ""


def _speaker(turn: dict[str, object]) -> str:
    return str(turn.get("from") or turn.get("role")).strip().lower()


def _unreadable(file: Path, modality: Modality) -> str:
    import av
    from PIL import Image

    try:
        if modality == "image":
            with Image.open(file) as image:
                image.load()
            return ""
        # From a file object, so that a playlist cannot make FFmpeg fetch what it names.
        with file.open("rb") as stream, av.open(stream, "r") as container:
            if not container.streams.video or not next(container.decode(video=0), None):
                return "it has no video frames"
    except Exception as error:  # Decoders raise errors of many types.
        return getattr(error, "strerror", None) or str(error)
    return ""
