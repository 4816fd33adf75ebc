"""Makes the database ready for a command."""

from django.conf import settings
from django.core.management import call_command
from django.db import OperationalError, connection
from django.db.migrations.executor import MigrationExecutor

from runners.errors import TransientError
from runners.home import file_lock


def open_state() -> None:
    """Creates or migrates the database, if it needs that."""
    try:
        with file_lock(settings.PACEWATCH_HOME / "locks" / "migrate"):
            executor = MigrationExecutor(connection)
            if executor.migration_plan(executor.loader.graph.leaf_nodes()):
                call_command("migrate", interactive=False, verbosity=0)
    except OperationalError as error:
        raise TransientError(f"cannot open the database: {error}") from None
