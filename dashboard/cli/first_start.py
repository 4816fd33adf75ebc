"""What `pacewatch up` sets up so that a new server shows real numbers at once."""

import logging
from pathlib import Path

from django.conf import settings

from dashboard.jobs.leasing import check_in
from dashboard.models import Project, Scope, Token
from dashboard.projects.following import follow
from runners.errors import InputError
from runners.home import write_atomically
from runners.suite.loading import SUITE_FILE
from runners.worker.config import forks_allowed
from runners.worker.taker import introduce

LOCAL_HARDWARE = "local"
_OWN_CHECKOUT = Path(__file__).resolve().parents[2]
_OWN_COMMITS = 5

logger = logging.getLogger(__name__)


def enrol_local_worker() -> str:
    """Registers the local worker, and returns its token.

    The token is the same at every start, so that the worker can still report the results that it
    has spooled.
    """
    path = settings.PACEWATCH_HOME / "local-worker-token"
    secret = path.read_text() if path.exists() else ""
    while (token := Token.objects.matching(secret)) is None:
        secret = Token.objects.issue(Token.OF_LOCAL_WORKER, Scope.WORKER)
        write_atomically(path, secret)
        path.chmod(0o600)
    # Register the worker now, so that a gate requested right after the start covers its hardware.
    check_in(token, introduce(LOCAL_HARDWARE, forks=forks_allowed()))
    return secret


def follow_own_repository() -> None:
    """Adds Pacewatch's own repository as a project.

    This happens only on the first start, from a git checkout, and when there is no other project.
    """
    marker = settings.PACEWATCH_HOME / "started-before"
    in_checkout = (_OWN_CHECKOUT / ".git").exists() and (_OWN_CHECKOUT / SUITE_FILE).exists()
    if in_checkout and not marker.exists() and not Project.objects.exists():
        try:
            own = follow("pacewatch", str(_OWN_CHECKOUT), public=True, backfill=_OWN_COMMITS)
            Project.objects.filter(pk=own.pk).update(demo=True)
        except InputError as error:
            logger.warning("cannot follow Pacewatch's own repository: %s", error)
    marker.touch()
