"""What a worker is given for an attempt: the work, and the source."""

import tempfile
from typing import IO

from dashboard.errors import NotFoundError
from dashboard.history.mirror import Mirror
from dashboard.models import Attempt, Commit, Job
from runners.protocol.jobs import Assignment, Source, Work


def work_of(job: Job) -> Work:
    base = _source(job, job.base) if job.base else None
    return Work(head=_source(job, job.commit), base=base, **job.work)


def assignment_for(attempt: Attempt) -> Assignment:
    job = attempt.job
    return Assignment(
        attempt=attempt.pk,
        job=job.pk,
        project=job.project.name,
        title=f"{job.project}: {job}",
        zone=_zone(job),
        work=work_of(job),
    )


def source_pack(attempt: Attempt, sha: str) -> IO[bytes]:
    """Workers get source from here, so that they need no credentials for the forge."""
    job = attempt.job
    if sha not in [commit.sha for commit in (job.commit, job.base) if commit]:
        raise NotFoundError("This attempt does not need that commit.")
    pack = tempfile.TemporaryFile()  # noqa: SIM115 - The response closes it.
    Mirror(job.project).write_pack(sha, pack)
    pack.seek(0)
    return pack


def _source(job: Job, commit: Commit) -> Source:
    same = commit.installations.filter(
        hardware=job.hardware, install_digest=job.suite.install_digest()
    )
    return Source(commit=commit.sha, packages=same.values_list("packages", flat=True).first() or {})


def _zone(job: Job) -> str:
    unmerged = [commit for commit in (job.commit, job.base) if commit and commit.position is None]
    return "+".join([job.project.name, *map(str, unmerged)])
