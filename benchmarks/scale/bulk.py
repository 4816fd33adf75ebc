"""Fills PostgreSQL by SQL, which is far quicker than ten million points through the API."""

import psycopg

# Repeats the uploaded stretch of history, so that the rows are just what ingest writes.
_COPY = """
    INSERT INTO {table} (commit_id, {columns})
    SELECT later.id, {values}
    FROM dashboard_commit later
    JOIN dashboard_commit model ON model.position = later.position %% %(uploaded)s
    JOIN {table} source ON source.commit_id = model.id
    WHERE later.position >= %(uploaded)s AND later.position < %(until)s
    ORDER BY later.position
"""
_COLUMNS = """
    SELECT column_name FROM information_schema.columns
    WHERE table_name = %s AND column_name NOT IN ('id', 'commit_id')
"""


def repeat_history(database_url: str, uploaded: int, until: int) -> None:
    """Copies the results and points of the first `uploaded` commits to those before `until`."""
    with psycopg.connect(database_url, autocommit=True) as database:
        # Skips the check of each foreign key. It needs a superuser.
        database.execute("SET session_replication_role = replica")
        for table in ("dashboard_result", "dashboard_point"):
            names = [name for (name,) in database.execute(_COLUMNS, [table])]
            query = _COPY.format(
                table=table,
                columns=", ".join(f'"{name}"' for name in names),
                values=", ".join(
                    f'{"later" if n == "position" else "source"}."{n}"' for n in names
                ),
            )
            database.execute(query.encode(), {"uploaded": uploaded, "until": until})
        database.execute("VACUUM ANALYZE")
