"""What a release stored still opens. `record.py` makes a release's fixtures."""

import gzip
import json
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest

from runners import __version__
from tests.releases.conftest import RELEASES

ROOT = Path(__file__).parents[2]
# For what does not depend on the release, or only the first one's data needs.
first_release_only = pytest.mark.parametrize("release", [RELEASES / "0.1.0"], ids=["0.1.0"])


@pytest.fixture
def database(stack, release):
    path = stack.folder / "home" / "pacewatch.sqlite3"
    path.parent.mkdir()
    path.write_bytes(gzip.decompress((release / "database.sqlite3.gz").read_bytes()))
    return path


def sql(path, statement):
    with closing(sqlite3.connect(path, isolation_level=None)) as connection:
        return connection.execute(statement).fetchall()


def holds(new, old):
    """A later version may add fields."""
    if isinstance(old, dict):
        return all(key in new and holds(new[key], value) for key, value in old.items())
    if isinstance(old, list):
        return len(new) == len(old) and all(map(holds, new, old))
    return new == old


def assert_whole(stack, release):
    old = gzip.decompress((release / "export.jsonl.gz").read_bytes()).splitlines()[1:-1]
    # A visitor's export has aliases in place of the hosts' names.
    token = stack.run("token", "create", "reader", "--scope", "read").stdout.strip()
    new = stack.run("export", "--project", "demo", PACEWATCH_TOKEN=token).stdout.splitlines()[1:-1]
    assert len(new) >= len(old) > 10
    for line in map(json.loads, old):
        assert any(holds(each, line) for each in map(json.loads, new)), line
    (incident,) = stack.items("incidents")
    points = stack.points(benchmark="start", metric="wall_time")
    assert (len(points), list(points)[-1]) == (3, incident["culprit"])
    comparison = f"compare/?head={incident['culprit']}"
    for page in ("", "models/", "jobs/", f"incidents/{incident['id']}/", comparison):
        assert stack.http.get(f"/projects/demo/{page}").status_code == 200


def test_this_version_is_recorded():
    assert (RELEASES / __version__).is_dir()


def test_its_database_opens_whole(stack, release, database):
    names = sql(database, "SELECT name FROM sqlite_master WHERE type = 'table'")
    tables = [name for (name,) in names if name.startswith("dashboard_")]
    before = {name: set(sql(database, f"SELECT rowid FROM {name}")) for name in tables}
    stack.run("token", "list")
    for name, ids in before.items():
        assert ids <= set(sql(database, f"SELECT rowid FROM {name}"))
    stack.up("--no-worker")
    assert_whole(stack, release)


@first_release_only
def test_its_series_get_summaries_and_its_points_one_host_each(stack, database):
    columns = "case_id, commit_id, purpose, settings, status, details, hidden, created_at"
    where = "purpose = 'backfill' AND status = 'ok' ORDER BY id LIMIT 1"
    metrics = json.dumps({"wall_time": {"unit": "s", "better": "lower", "samples": [7, 9]}})
    sql(
        database,
        f"INSERT INTO dashboard_result ({columns}, host, metrics) "
        f"SELECT {columns}, 'other', '{metrics}' FROM dashboard_result WHERE {where}",
    )
    sql(database, "UPDATE dashboard_incident SET state = 'open'")
    stack.run("token", "list")
    assert sql(database, "SELECT count, value FROM dashboard_point WHERE high = 9") == [(2, 8)]
    summarised = "SELECT series_id FROM dashboard_summary WHERE outdated_since IS NULL"
    assert set(sql(database, summarised)) == set(sql(database, "SELECT id FROM dashboard_series"))
    regressed = "SELECT tone FROM dashboard_summary WHERE condition = 'regressed'"
    assert set(sql(database, regressed)) == {("worse",)}


def test_its_export_restores_whole(stack, release):
    stack.run("project", "add", "demo", release / "repository.bundle", "--public", "--backfill", 0)
    token = stack.run("token", "create", "admin", "--scope", "admin").stdout.strip()
    stack.up("--no-worker")
    stack.run("import", release / "export.jsonl.gz", PACEWATCH_TOKEN=token)
    assert_whole(stack, release)


@first_release_only
def test_sqlite_is_backed_up_before_a_migration_and_only_then(stack, database):
    sql(database, "DELETE FROM django_migrations WHERE app = 'sessions'")
    sql(database, "DROP TABLE django_session")
    (database.parent / "backups").touch()
    assert "not migrated" in stack.run("token", "list", code=2).stderr
    (database.parent / "backups").unlink()
    assert ["Backed" in stack.run("token", "list").stderr for _ in range(2)] == [True, False]
    (backup,) = database.parent.glob("backups/*")
    results, sessions = "SELECT id FROM dashboard_result", "PRAGMA table_info(django_session)"
    assert sql(backup, results) == sql(database, results) != []
    assert (bool(sql(backup, sessions)), bool(sql(database, sessions))) == (False, True)


@first_release_only
def test_a_database_from_a_later_version_is_left_alone(stack, database):
    sql(database, "INSERT INTO django_migrations VALUES (999, 'dashboard', '9999', '2030-01-01')")
    assert "a newer Pacewatch" in stack.run("token", "list", code=2).stderr


def test_the_production_settings_pass_the_deployment_check(stack):
    check = [sys.executable, ROOT / "manage.py", "check", "--deploy", "--fail-level=WARNING"]
    variables = stack.variables | {"PACEWATCH_PUBLIC_URL": "https://pacewatch.example.com"}
    assert "no issues (0 silenced)" in subprocess.check_output(check, env=variables, text=True)
