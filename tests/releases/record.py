"""Records this version's interface and data, which every later version must keep.

    python -m tests.releases.record PROGRAM

PROGRAM is the `pacewatch` of an install outside the checkout, since logs hold its paths. Commit
the new version first, since its worker and client are kept as they are at HEAD.
"""

import gzip
import os
import shutil
import sqlite3
import subprocess
import sys
import tempfile
from contextlib import closing
from pathlib import Path

import django

from runners import __version__
from tests.support.programs import wait_for
from tests.support.repos import Repo, shop_history
from tests.support.stack import Stack

FIXTURES = Path(__file__).parents[1] / "fixtures"


def use(stack, repo, folder):
    """Leaves some of everything: points, pairs, profiles, uploads, triage and a waiver."""
    culprit = shop_history(repo)
    repo.git("tag", "v1.0", "HEAD~2")
    repo.commit("Break it", {"shop/__init__.py": "lru_cache\n"})
    stack.add_project(repo, "--backfill", 4, "--public")
    admin = stack.run("token", "create", "admin", "--scope", "admin").stdout.strip()
    stack.http.headers["Authorization"] = f"Bearer {admin}"
    stack.up()
    (incident,) = wait_for(lambda: stack.items("incidents"), "an incident")
    stack.run("gate", "--project", "demo", "--head", culprit, code=1)
    where = ["--project", "demo", "--commit", culprit, "--hardware", "h100"]
    # Copies, since an import keeps its files' paths.
    files = [shutil.copy(FIXTURES / "formats" / f, folder) for f in ("text.json", "latency.json")]
    stack.run("import", *files, *where)
    stack.run("fleet", "budget", "local", 12)
    stack.push()
    for method, route, body in [
        ("PATCH", f"incidents/{incident['id']}", {"state": "accepted", "note": "On purpose"}),
        ("PATCH", f"results/{stack.items('results')[0]['id']}", {"hidden": True}),
        ("POST", "gate/waivers", {"head": culprit, "reason": "Known"}),
        ("PUT", "baseline", {"commit": "v1.0"}),
    ]:
        stack.http.request(method, f"/api/v1/projects/demo/{route}", json=body).raise_for_status()


def main(program):
    release = FIXTURES / "releases" / __version__
    release.mkdir(parents=True)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        repo = Repo(folder / "repo")
        with closing(Stack(folder, PACEWATCH_HOST="host-1")) as stack:
            stack.program = program
            use(stack, repo, folder)
            stack.run("export", "--project", "demo", "-o", release / "export.jsonl.gz")
        repo.git("bundle", "create", "--quiet", release / "repository.bundle", "--all")
        with closing(sqlite3.connect(folder / "home" / "pacewatch.sqlite3")) as database:
            database.execute("VACUUM INTO ?", [str(folder / "copy")])
        (release / "database.sqlite3.gz").write_bytes(gzip.compress((folder / "copy").read_bytes()))
    os.environ["DJANGO_SETTINGS_MODULE"] = "tests.settings"
    django.setup()
    from tests.releases.interface import interface
    from tests.releases.python_names import offered_names

    (release / "interface.txt").write_text("\n".join(sorted(interface())) + "\n")
    (release / "python.txt").write_text("\n".join(sorted(set(offered_names()))) + "\n")
    archive = ["git", "archive", "--output", release / "runners.tar.gz", "HEAD", "runners"]
    subprocess.run(archive, cwd=FIXTURES.parents[1], check=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
