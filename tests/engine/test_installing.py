import os
import zipfile

import pytest

from runners.engine.disk import trim
from runners.engine.perform import Bench, perform
from runners.engine.variables import passed_on
from runners.engine.workspace import Workspace, pack_path
from runners.errors import TransientError
from runners.git import Repository
from runners.protocol.jobs import Source, Work
from runners.suite.loading import parse_suite
from tests.support.repos import SUITE


@pytest.fixture
def measure(repo, tmp_path):
    def measure(commit, install="", zone="main", packages=None, suite=SUITE):
        suite = parse_suite(f"[install]\n{install}\n{suite}")
        with pack_path(tmp_path, commit).open("wb") as file:
            Repository(repo.path).write_pack(commit, file)
        bench = Bench(Workspace(tmp_path / "in stalled", zone), tmp_path, passed_on(), print)
        source = Source(commit=commit, packages=packages or {})
        return perform(Work(suite=suite.only(suite.benchmark[0]), head=source), bench).head

    return measure


def publish(folder, version):
    folder.mkdir(exist_ok=True)
    with zipfile.ZipFile(folder / f"dep-{version}-py3-none-any.whl", "w") as wheel:
        info = f"dep-{version}.dist-info"
        wheel.writestr("dep.py", "")
        wheel.writestr(
            f"{info}/METADATA", f"Metadata-Version: 2.1\nName: dep\nVersion: {version}\n"
        )
        wheel.writestr(f"{info}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n")
        wheel.writestr(f"{info}/RECORD", "")


@pytest.mark.parametrize("installer", ["uv pip", "pip"])
def test_a_commit_installed_again_gets_the_versions_that_it_first_had(
    measure, repo, tmp_path, installer
):
    commit = repo.commit("Use dep", {"app.py": "import dep"})
    install = f'commands = ["{installer} install --no-index --find-links {tmp_path}/index dep"]'
    suite = SUITE.replace(" -S", "")
    publish(tmp_path / "index", "1.0")
    first = measure(commit, install, suite=suite)
    assert (first.results[0].status, first.packages) == ("ok", {"dep": "1.0"})
    publish(tmp_path / "index", "2.0")
    assert measure(commit, install, "replayed", first.packages).packages == {"dep": "1.0"}
    assert measure(commit, install, "fresh").packages == {"dep": "2.0"}


def test_a_commit_is_installed_once_in_a_real_checkout(measure, repo, tmp_path):
    commit = repo.commit("Hide from archives", {".gitattributes": "app.py export-ignore"})
    install = f"""commands = ["sh -c 'git rev-parse HEAD >> {tmp_path}/installs'"]"""
    for _ in range(2):
        (result,) = measure(commit, install).results
        assert len(result.metrics["wall_time"].samples) == 3
    assert (tmp_path / "installs").read_text() == f"{commit}\n"


@pytest.mark.parametrize(
    ("install", "app", "cause", "logged"),
    [
        (
            """commands = ["sh -c 'echo no compiler; exit 7'"]""",
            "",
            "install failed",
            "no compiler",
        ),
        ('commands = ["sleep 60"]\ntimeout = "0.2s"', "", "install failed", ""),
        ('commands = ["no-such-program"]', "", "no-such-program", ""),
        ("", "1 / 0", "ZeroDivisionError", "ZeroDivisionError"),
        ("", "import os; os.abort()", "SIGABRT", ""),
    ],
)
def test_a_broken_commit_gives_its_cause_and_no_time(measure, repo, install, app, cause, logged):
    (result,) = measure(repo.commit("Break", {"app.py": app}), install).results
    assert (result.status, result.metrics) == ("failed", {})
    assert cause in result.message
    assert logged in result.log


def test_a_run_that_fails_late_discards_the_samples_before_it(measure, repo):
    app = "f = open('runs', 'a'); f.write('x'); raise SystemExit(f.tell() == 3)"
    (result,) = measure(repo.commit("Flake", {"app.py": app})).results
    assert (result.status, result.metrics) == ("failed", {})


def test_a_full_disk_is_the_hosts_fault_and_not_the_commits(measure, repo):
    with pytest.raises(TransientError, match="No space left"):
        measure(repo.root, 'commands = ["env LC_ALL=C cp app.py /dev/full"]')


def test_the_least_recently_used_installation_goes_first(measure, repo, tmp_path):
    root, suite = tmp_path / "in stalled", parse_suite(SUITE)
    commits = repo.commits(3)
    for commit in [*commits, commits[0]]:
        measure(commit)
    workspace = Workspace(root, "main")
    total = sum(f.lstat().st_size for f in root.rglob("*") if not f.is_dir())
    trim(root, total - 1, keep=[])
    assert [workspace.has(commit, suite) for commit in commits] == [True, False, True]
    trim(root, 0, keep=[workspace.folder(commits[2], suite)])
    assert [workspace.has(commit, suite) for commit in commits] == [False, False, True]


def test_secrets_do_not_reach_the_code_under_test():
    hidden = ["PACEWATCH_TOKEN", "REDIS_URL", "DATABASE_URL", "GITHUB_TOKEN", "OPENAI_API_KEY"]
    hidden += ["AWS_SECRET_ACCESS_KEY", "SSH_AUTH_SOCK", "PYTHONDONTWRITEBYTECODE", "PYTHONPATH"]
    kept = ["PATH", "CUDA_VISIBLE_DEVICES", "TOKENIZERS_PARALLELISM", "HF_TOKEN"]
    host = dict.fromkeys(hidden + kept, os.devnull)
    assert list(passed_on(host | {"PACEWATCH_PASS_ENV": "HF_TOKEN, REDIS_URL"})) == kept


def test_a_fork_gets_no_secret_however_it_is_spelt():
    secrets = dict.fromkeys(
        ["GH_PAT", "OPENAI_KEY", "SMTP_PASS", "MYSQL_PWD", "CI_WEBHOOK_URL"], "x"
    )
    secrets["PIP_INDEX_URL"] = "https://a-token-alone@index.example/simple"
    harmless = {"PWD": "/srv", "REMOTE": "ssh://git@host/repo", "INDEX": "https://host:8080/a@b"}
    assert passed_on(secrets | harmless, fork=True) == harmless
