import json

import pytest

from runners.checkouts.archives import check_out, local_parts, write_archive
from runners.checkouts.working_tree import snapshot
from runners.cli.main import main
from runners.git import Repository
from tests.support.repos import SUITE, Repo


@pytest.fixture(autouse=True)
def _home_inside_the_working_tree(repo, monkeypatch):
    monkeypatch.setenv("PACEWATCH_HOME", str(repo.path / "home"))
    monkeypatch.chdir(repo.path)


def everything_in(repo):
    files = [path for path in repo.path.rglob("*") if path.is_file()]
    return {p: p.read_bytes() for p in files if not p.is_relative_to(repo.path / "home")}


def copy_of(repo, checkout):
    """The snapshot's commit, and its files as they are installed."""
    with snapshot(Repository(repo.path), repo.path / "home") as tree:
        with checkout.with_suffix(".zip").open("wb") as file:
            write_archive(local_parts(tree.repository, tree.commit, tree.submodules), file)
        check_out(checkout.with_suffix(".zip"), tree.commit, checkout, print)
    files = [path.relative_to(checkout) for path in checkout.rglob("*.txt")]
    return tree.commit, {str(name): (checkout / name).read_text() for name in files}


def test_uncommitted_edits_are_measured_and_the_repository_is_left_as_it_was(repo, capsys):
    repo.git("checkout", "--quiet", "-b", "mine")
    repo.git("update-ref", "refs/heads/main", repo.release("v1", repo.root))
    (repo.path / "app.py").write_text("import slow")
    (repo.path / "slow.py").write_text("import time; time.sleep(0.3)")
    (repo.path / "ü x.txt").touch()
    before = everything_in(repo)
    assert main(["compare", "main"]) == 1
    printed = capsys.readouterr().out
    assert printed.startswith("regression: the working tree against v1")
    assert f"is {repo.root[:10]} with uncommitted edits to app.py, slow.py, ü x.txt." in printed
    assert printed.count("not in lockstep, since a command takes under 200") == 1
    assert "It lacks 1 commit of main" in printed
    assert "now imports slow" in printed
    assert everything_in(repo) == before


@pytest.mark.parametrize("ignored", ["", "home"])
def test_every_kind_of_edit_is_in_the_copy_and_nothing_ignored(repo, tmp_path, ignored):
    library = Repo(tmp_path / "library")
    library.commit("Start", {"inner.txt": "old"})
    repo.git("-c", "protocol.file.allow=always", "submodule", "add", "-q", library.path, "lib")
    names = ["staged.txt", "unstaged.txt", "assumed.txt", "deleted.txt"]
    head = repo.commit("Add", dict.fromkeys(names, "old") | {".gitignore": f"built*\n{ignored}"})
    assert copy_of(repo, tmp_path / "clean")[0] == head

    repo.git("config", "core.splitIndex", "true")
    repo.git("update-index", "--assume-unchanged", "assumed.txt")
    edited = [*names[:3], "-un tracked.txt", "lib/inner.txt", "lib/added.txt"]
    (repo.path / "home").mkdir()
    for name in [*edited, "built.txt", "home/state.txt"]:
        (repo.path / name).write_text("newer")
    (repo.path / "deleted.txt").unlink()
    repo.git("add", "staged.txt")
    hook = repo.path / ".git" / "hooks" / "post-index-change"
    hook.parent.mkdir(exist_ok=True)
    hook.write_text("#!/bin/sh\ntouch hook-ran")
    hook.chmod(0o755)

    before = everything_in(repo)
    commit, files = copy_of(repo, tmp_path / "first")
    assert files == dict.fromkeys(edited, "newer")
    assert copy_of(repo, tmp_path / "second")[0] == commit != head
    assert everything_in(repo) == before


def test_edits_are_installed_as_unmerged_code(repo, capsys):
    install = """
        [install]
        commands = ["false"]
        [install.unmerged]
        commands = ["sh -c 'echo from {merge_base}; false'"]
        compiled = ["*.c"]
    """
    (repo.path / "pacewatch.toml").write_text(install + SUITE)
    assert main(["compare", "main", "--json"]) == 3
    assert f"from {repo.root}" in json.loads(capsys.readouterr().out)["cases"][0]["explanation"]
    (repo.path / "kernel.c").touch()
    assert main(["compare", "main"]) == 2
    assert "compiled code (kernel.c)" in capsys.readouterr().err


def test_a_repository_without_a_working_tree_needs_a_head(repo, tmp_path, capsys):
    repo.git("clone", "--quiet", "--bare", ".", tmp_path / "bare")
    assert main(["compare", "main", "--repo", str(tmp_path / "bare")]) == 2
    assert "has no working tree, so name a head" in capsys.readouterr().err


def test_edits_have_no_image(repo, capsys):
    image = '[install]\nimage = "localhost/app:{commit}"\n'
    repo.commit("Use images", {"pacewatch.toml": image + SUITE[SUITE.index("[[benchmark]]") :]})
    (repo.path / "app.py").write_text("import json")
    assert main(["compare", "main"]) == 2
    assert "uncommitted edits have none" in capsys.readouterr().err
