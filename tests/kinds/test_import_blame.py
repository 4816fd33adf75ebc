import gzip
import sys
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from runners.kinds.command import CommandSampler
from runners.measure.profiling.imports.building import build_tree
from runners.measure.profiling.imports.loads import Load, parse_importtime
from runners.measure.profiling.sources import Sources
from runners.protocol.results import OWN_TOOL
from runners.verdicts.artifacts.import_tree import ImportTree
from runners.verdicts.startup.evidence import Evidence, signed
from runners.verdicts.startup.files import loaded_files, named_files, own_source_differs
from runners.verdicts.startup.import_diff import import_changes
from tests.support.startup import measure, project, table, timed

FIXTURES = Path(__file__).parents[1] / "fixtures" / "startup"
IMPORT = table(command='python -c "import app"')
FILES = {
    "app/__init__.py": "from app import config",
    "app/config.py": "",
    "app/engine.py": "import heavy",
    "site-packages/heavy/__init__.py": "from heavy import core",
    "site-packages/heavy/core.py": "import time; time.sleep(0.2)",
    "site-packages/heavy_lib-1.dist-info/RECORD": "heavy/__init__.py,,",
}
EAGER = {**FILES, "app/config.py": "\n# A comment.\nimport app.engine"}


def tree_of(benchmark, site):
    return ImportTree.of(measure(benchmark, site))


def chain_to(tree, name):
    return tree.chain(tree.find(name))


def test_an_eager_import_is_named_with_its_importer_chain_and_cost(tmp_path):
    base = timed(measure(IMPORT, project(tmp_path / "base", FILES)), 0.02)
    head = timed(measure(IMPORT, project(tmp_path / "head", EAGER)), 0.22)
    assert head.metrics["module_count"].samples == [base.metrics["module_count"].median + 3]
    change = import_changes(ImportTree.of(base), ImportTree.of(head))[0]
    assert (change.kind, change.place, change.modules) == ("added", "app/config.py:2", 3)
    assert change.seconds >= 0.2
    text = CommandSampler.explain(IMPORT, "wall_time", base, head)
    assert text.startswith("app.config now imports app.engine (+")
    assert "which loads heavy (" in text
    assert "app → app.config → app.engine → heavy" in text
    assert "no longer imports app.engine" in CommandSampler.explain(IMPORT, "wall_time", head, base)
    (finding,) = CommandSampler.findings(IMPORT, base, head)
    assert finding.rows[0][0] == "app.engine (added)"
    assert "small part" not in text
    whole = 5 * change.seconds
    text = CommandSampler.explain(IMPORT, "wall_time", base, timed(head, 0.02 + whole))
    assert text.endswith(f"Imports explain only a small part of the whole {signed(whole)}.")


def test_a_dependency_that_got_slower_is_named_with_its_versions(tmp_path):
    quick = {**EAGER, "site-packages/heavy/core.py": ""}
    base = measure(IMPORT, project(tmp_path / "a", quick, {"heavy-lib": "1.0", "unused": "1"}))
    head = measure(IMPORT, project(tmp_path / "b", EAGER, {"heavy-lib": "2.0", "unused": "2"}))
    text = CommandSampler.explain(IMPORT, "wall_time", timed(base, 0.02), timed(head, 0.22))
    assert text.startswith("Importing heavy is ")
    assert text.endswith("Versions changed: heavy-lib 1.0 → 2.0.")
    # One untimed run is not believed against the timed samples.
    assert "slower" not in CommandSampler.explain(IMPORT, "wall_time", timed(base, 0.22), head)


def test_an_import_is_never_called_slower_or_faster_unless_its_code_differs(tmp_path):
    files = {**EAGER, "site-packages/heavy/core.py": ""}
    base = timed(measure(IMPORT, project(tmp_path, files)), 0.02)

    def named(module, edit):
        """What is said if the host stalls for a second while that module loads."""
        head, tree = timed(base.model_copy(deep=True), 1.02), ImportTree.of(base)
        old = tree.modules[index := tree.find(module)]
        tree.modules[index] = old._replace(microseconds=10**6, checksum=old.checksum + edit)
        tree.add_to(head)
        stalled = old.file or "heavy/core.py"
        for result, time in ((base, 100), (head, 10**6)):
            body = [bool(old.file), [["<module>", 0, 1, time, time]]]
            result.artifacts["profile"] = {"files": {stalled: body}, "processes": 1}
        pairs = [(base, head), (head, base)]
        return [CommandSampler.explain(IMPORT, "wall_time", *pair) for pair in pairs]

    for module, subject in [("heavy.core", "heavy"), ("app.engine", "app.engine")]:
        assert named(module, 0) == ["", ""]
        slower, faster = named(module, 1)
        assert slower.startswith(f"Importing {subject} is ")
        assert " slower" in slower
        assert " faster" in faster


def test_a_comparison_points_to_the_file_that_asks_and_knows_all_that_ran(tmp_path):
    script, main = table(command="python main.py"), {"main.py": "import app"}
    base = timed(measure(script, project(tmp_path / "base", FILES | main)), 0.02)
    head = timed(measure(script, project(tmp_path / "head", EAGER | main)), 0.22)
    old, new = ImportTree.of(base), ImportTree.of(head)
    evidence = Evidence.gather(base, head, "wall_time", 0.03)
    assert named_files(evidence, new) == {"app/config.py"}
    assert loaded_files(old) == {"main.py", "app/__init__.py", "app/config.py"}
    assert own_source_differs(old, new)
    assert not own_source_differs(new, new)


def test_a_console_scripts_lazy_import_is_blamed_on_the_function_that_made_it(tmp_path):
    files = {
        "tool": f"#!{sys.executable}\nfrom app.cli import main\nmain()",
        "site-packages/app/__init__.py": "",
        "site-packages/app/cli.py": "import importlib\ndef main(): importlib.import_module('lib')",
        "site-packages/lib.py": "try: import absent\nexcept ImportError: pass",
    }
    site = project(tmp_path, files)
    (site.checkout / "tool").rename(tmp_path / "tool")
    tree = tree_of(table(command=str(tmp_path / "tool")), site)
    assert chain_to(tree, "lib") == ("app.cli", "lib")
    assert tree.find("absent") is None


@pytest.mark.parametrize(
    "command",
    [
        "python -m app.config",
        "python main.py",
        "env PYTHONPATH=../site-packages python main.py",
        "sh wrapper.sh",
        "python -S main.py",
        'python -E -c "import sys; sys.path.append(sys.argv[1]); import app" ../site-packages',
        "python parent.py",
    ],
)
def test_the_tree_is_recorded_however_python_is_started(tmp_path, command):
    starters = {
        "main.py": "import app",
        "wrapper.sh": "python main.py",
        "parent.py": "import os; os.system('python main.py')",
        "site-packages/heavy/core.py": "",
    }
    site = project(tmp_path, EAGER | starters)
    benchmark = table(command=command) if '"' not in command else table(more=f"command='{command}'")
    assert chain_to(tree_of(benchmark, site), "heavy")[-3:] == ("app.config", "app.engine", "heavy")


def test_the_probe_hides_itself_and_keeps_the_environments_sitecustomize(tmp_path):
    check = (
        "import os, sys; open('seen', 'a').write(f'{sorted(sys.modules)} {sys.path} {os.own}\\n')"
    )
    files = {"main.py": check, "site-packages/sitecustomize.py": "import os; os.own = 1"}
    site = project(tmp_path, files)
    assert tree_of(table(command="python main.py"), site)
    assert len(set((site.checkout / "seen").read_text().splitlines())) == 1


def test_a_forbidden_import_and_a_broken_budget_give_the_chain(tmp_path):
    result = timed(measure(IMPORT, project(tmp_path, EAGER)), 0.25)
    rules = table(command="true", forbid_imports=["heavy", "hea", "json"], budget="100ms")
    budget, forbidden = CommandSampler.breaches(rules, result)
    assert (budget.metric, forbidden.metric) == ("wall_time", "module_count")
    assert "250 ms, over its budget of 100 ms" in budget.explanation
    assert forbidden.explanation.count("forbidden") == 1
    for breach in (budget, forbidden):
        assert "app → app.config → app.engine → heavy" in breach.explanation
    assert not CommandSampler.breaches(
        table(command="x", forbid_imports=["b"], budget="1s"), result
    )


def test_an_untimed_run_that_fails_keeps_the_timing_but_passes_no_rule(tmp_path):
    benchmark = table(command="python main.py", forbid_imports=["json"])
    picky = "import os; assert 'pacewatch-' not in os.environ['PYTHONPATH'], 'probed'"
    result = measure(benchmark, project(tmp_path, {"main.py": picky}))
    assert result.status == "ok"
    assert "AssertionError: probed" in result.warnings[-1]
    result.tool = OWN_TOOL
    assert "could not be checked" in CommandSampler.breaches(benchmark, result)[0].explanation


@pytest.mark.parametrize("junk", ["text", {"modules": [["a", 0, 1]], "own": []}, {"files": 1}])
def test_uploaded_artifacts_of_another_shape_explain_nothing(tmp_path, junk):
    result = measure(table(command="true"), project(tmp_path))
    result.artifacts = dict.fromkeys(["imports", "profile", "speedscope", "phases"], junk)
    assert CommandSampler.explain(IMPORT, "wall_time", result, result) == ""
    assert CommandSampler.findings(IMPORT, result, result) == []


def test_the_3000_modules_between_two_vllm_releases_come_down_to_one_import(tmp_path):
    def recorded(version):
        with gzip.open(FIXTURES / f"importtime-{version}.log.gz", "rt") as lines:
            return build_tree([parse_importtime(lines)], Sources(tmp_path), {})

    changes = import_changes(recorded("0.9.2"), recorded("0.9.1"))
    first = changes[0]
    assert (first.kind, first.importer, first.module) == ("added", "vllm", "vllm.engine.arg_utils")
    assert first.dependencies[0].package == "transformers"
    assert first.seconds > 0.5 * sum(change.seconds for change in changes if change.kind == "added")


NAMES = st.sampled_from(["a", "a.b", "a.c", "d", "d.e", "f", ""])
LOADS = st.lists(st.tuples(st.integers(1, 2), NAMES.filter(bool), NAMES), min_size=1)


@given(LOADS, LOADS)
def test_each_module_is_counted_once_whatever_loops_the_processes_make(one, other):
    def tree(loads):
        records = [Load(*load, "", 0.001, 0, []) for load in loads]
        return build_tree([records], Sources(FIXTURES), {})

    before, after = ({load[1] for load in loads} for loads in (one, other))
    assert sorted(module.name for module in tree(one).modules) == sorted(before)
    changes = import_changes(tree(one), tree(other))
    assert sum(c.modules for c in changes if c.kind == "added") == len(after - before)
    assert sum(c.modules for c in changes if c.kind == "removed") == len(before - after)


def test_what_a_failed_import_loaded_stays_in_its_importers_chain(tmp_path):
    files = {
        **FILES,
        "app/config.py": "try: import optional\nexcept ImportError: pass",
        "site-packages/optional.py": "import heavy, absent",
    }
    tree = tree_of(IMPORT, project(tmp_path, files))
    assert chain_to(tree, "heavy") == ("app", "app.config", "heavy")
    assert tree.find("optional") is None
