"""The real settings, kept away from the developer's own state."""

import atexit
import os
import shutil
import tempfile

for name in [name for name in os.environ if name.startswith("PACEWATCH_")]:
    del os.environ[name]
os.environ.pop("REDIS_URL", None)
os.environ["DATABASE_URL"] = os.environ.get("TEST_DATABASE_URL", "")
os.environ["PACEWATCH_HOME"] = tempfile.mkdtemp(prefix="pacewatch-tests-")
atexit.register(shutil.rmtree, os.environ["PACEWATCH_HOME"], ignore_errors=True)

from dashboard.settings import *  # noqa: E402, F403

del os.environ["DATABASE_URL"]
if DATABASES["default"]["ENGINE"].endswith("sqlite3"):  # noqa: F405
    # A file, as in production: a live server's threads would share one in-memory connection.
    DATABASES["default"]["TEST"] = {"NAME": PACEWATCH_HOME / "tests.sqlite3"}  # noqa: F405
DATABASES["default"]["CONN_MAX_AGE"] = 0  # noqa: F405
PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]
