"""Decides which of the host's environment variables the code under test gets."""

import os
import re
from collections.abc import Mapping

_OURS = re.compile(r"PACEWATCH_|CELERY_|DJANGO_|DATABASE_URL$|REDIS_URL$|PGPASS")
_SECRET = re.compile(
    r"(^|_)(TOKEN|SECRET|PASSWORD|PASSWD|CREDENTIALS?|(API|ACCESS|PRIVATE)_?KEY|AUTH_SOCK)(_|$)",
    re.IGNORECASE,
)
# These would point Python or uv away from the commit's environment, or change what is cached.
_PYTHON = re.compile(r"PYTHON|VIRTUAL_ENV|CONDA_PREFIX$|UV_(PYTHON|SYSTEM_PYTHON|PROJECT.*)$")


def passed_on(host: Mapping[str, str] = os.environ) -> dict[str, str]:
    """Everything but secrets. PACEWATCH_PASS_ENV names exceptions, such as HF_TOKEN."""
    allowed = host.get("PACEWATCH_PASS_ENV", "").replace(",", " ").split()
    return {
        name: value
        for name, value in host.items()
        if not _OURS.match(name)
        and (name in allowed or not (_SECRET.search(name) or _PYTHON.match(name)))
    }


def secret_values(host: Mapping[str, str] = os.environ) -> list[str]:
    return [value for name, value in host.items() if _SECRET.search(name)]
