"""The real settings, kept away from the developer's own state."""

import atexit
import os
import shutil
import tempfile

for name in list(os.environ):
    if name.startswith("PACEWATCH_") or name in ("REDIS_URL", "DATABASE_URL"):
        del os.environ[name]
_home = os.environ["PACEWATCH_HOME"] = tempfile.mkdtemp(prefix="pacewatch-tests-")
atexit.register(shutil.rmtree, _home, ignore_errors=True)

from dashboard.settings import *  # noqa: E402, F403
from dashboard.settings import DATABASES  # noqa: E402

# A file, as in production: a live server's threads would share one in-memory connection.
DATABASES["default"] |= {"TEST": {"NAME": f"{_home}/tests.sqlite3"}, "CONN_MAX_AGE": 0}
PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]
