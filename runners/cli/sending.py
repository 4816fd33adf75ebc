"""Sends what `pacewatch import` has read to the server."""

import json
from collections.abc import Iterator, Sequence
from urllib.parse import quote

from runners.client import Client, RefusedError
from runners.errors import InputError
from runners.formats.batch import Prepared
from runners.protocol.export import Header
from runners.protocol.imports import FileReport

_FILES_PER_REQUEST = 50
_BYTES_PER_REQUEST = 8 * 2**20
_PATIENCE = 3600
# The statuses that refuse one file. Any other, such as for a bad token, ends the whole import.
_OF_THE_FILE = (413, 422)


def send(files: Sequence[Prepared], project: str | None) -> Iterator[Prepared]:
    """Yields each file, in order, once its report is final."""
    if not project and any(file.runs for file in files):
        raise InputError("name the project with --project, or look first with --dry-run")
    client = Client.from_environment()
    waiting: list[tuple[Prepared, str]] = []
    # The server's id for the import, once it has one, so that all files are undone together.
    started: list[int] = []
    for file in files:
        read = file.to_store()
        body = read.model_dump_json(exclude_defaults=True) if read else ""
        size = len(body) + sum(len(text) for _, text in waiting)
        if file.header or size > _BYTES_PER_REQUEST or len(waiting) == _FILES_PER_REQUEST:
            yield from _store(client, project or "", waiting, started)
            waiting = []
        if file.header:
            _restore(client, project or file.header.project, file, file.header)
            yield file
        else:
            waiting.append((file, body))
    yield from _store(client, project or "", waiting, started)


def undo(project: str, number: int) -> int:
    """Returns how many results the import had stored."""
    answer = Client.from_environment().post(
        f"{_route(project)}/imports/{number}/undo", "", _PATIENCE
    )
    return int(answer["stored"])


def _route(project: str) -> str:
    return f"/projects/{quote(project, safe='')}"


def _store(
    client: Client, project: str, files: list[tuple[Prepared, str]], started: list[int]
) -> list[Prepared]:
    if sent := [(file, body) for file, body in files if body]:
        try:
            bodies = ",".join(body for _, body in sent)
            query = f"?continues={started[0]}" if started else ""
            answers = client.post(
                f"{_route(project)}/imports/runs{query}", f"[{bodies}]", _PATIENCE
            )
        except RefusedError as error:
            if error.status not in _OF_THE_FILE:
                raise
            if len(sent) > 1:
                return [done for one in files for done in _store(client, project, [one], started)]
            sent[0][0].refuse(error)
        else:
            for (file, _), answer in zip(sent, answers["files"], strict=True):
                file.take(FileReport.model_validate(answer))
                started += [file.report.import_id] if file.report.import_id else []
    return [file for file, _ in files]


def _restore(client: Client, project: str, file: Prepared, header: Header) -> None:
    if _follow(client, project, header):
        file.report.notes.append(f"the project {project} is new, and follows {header.repository}")
    try:
        with file.source.open() as content:
            content.seek(0)
            answer = client.upload(f"{_route(project)}/restore", content, _PATIENCE)
        file.take(FileReport.model_validate(answer | {"name": file.report.name}))
    except RefusedError as error:
        if error.status not in _OF_THE_FILE:
            raise
        file.refuse(error)


def _follow(client: Client, project: str, header: Header) -> bool:
    """Sets the project up as it was, if the server has none of that name."""
    try:
        client.get(_route(project))
    except RefusedError as error:
        if error.status != 404:
            raise
    else:
        return False
    wanted = header.model_dump(include={"repository", "branch", "public", "suite"})
    try:
        client.post("/projects", json.dumps(wanted | {"name": project, "backfill": 0}), _PATIENCE)
    except RefusedError as error:
        raise InputError(
            f"there is no project {project!r}, and creating it failed ({error}). "
            f"On the server, run `pacewatch project add {project} REPO`, with --branch or --suite "
            "if that is the cause, and then import again."
        ) from None
    return True
