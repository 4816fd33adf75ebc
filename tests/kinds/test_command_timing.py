import pytest

from runners.errors import InputError
from runners.kinds.command import CommandSampler
from tests.support.startup import measure, project, table

# Notes, for each run, which of its caches were there when it began.
NOTING = """
import importlib.util, os
compiled = os.path.join(os.environ["VLLM_CACHE_ROOT"], "graph")
standard = importlib.util.find_spec("colorsys").cached
paths = [importlib.util.cache_from_source(os.path.abspath("lib.py")), compiled, standard]
with open("seen", "a") as file:
    print(*[int(os.path.exists(path)) for path in paths], sep="", file=file)
import colorsys, lib
os.makedirs(compiled, exist_ok=True)
"""


def test_every_sample_of_every_metric_is_kept(tmp_path):
    benchmark, site = table(command="sleep 0.01", runs=3), project(tmp_path)
    result = measure(benchmark, site, runs=3)
    assert {name: (m.unit, len(m.samples)) for name, m in result.metrics.items()} == {
        **dict.fromkeys(["wall_time", "cpu_time", "user_time", "system_time"], ("s", 3)),
        "peak_memory": ("B", 3),
    }
    assert result.command == "sleep 0.01"
    assert CommandSampler(benchmark, [{}], site).enough([result])
    assert not CommandSampler(table(command="true", runs=4), [{}], site).enough([result])


@pytest.mark.parametrize(("cache", "seen"), [("warm", "111"), ("cold", "001")])
@pytest.mark.parametrize("in_matrix", [False, True])
def test_caches_are_as_the_case_says_whatever_the_host_does(tmp_path, cache, seen, in_matrix):
    (tmp_path / "host" / "graph").mkdir(parents=True)
    host = {"PYTHONDONTWRITEBYTECODE": "1", "VLLM_CACHE_ROOT": str(tmp_path / "host")}
    site = project(tmp_path, {"main.py": NOTING, "lib.py": ""}, **host)
    keys = {"more": f"matrix.cache = [{cache!r}]"} if in_matrix else {"cache": cache}
    benchmark = table(command="python -S main.py", warmup=0, **keys)
    measure(benchmark, site, runs=2, case=benchmark.cases()[0])
    assert (site.checkout / "seen").read_text().split()[:3] == ["000", seen, seen]


def test_a_missing_name_is_broken_with_its_error_and_has_no_time(tmp_path):
    site = project(tmp_path, {"model.py": "print('loading')\n@lru_cache\ndef size(): pass"})
    result = measure(table(command='python -c "import model"'), site)
    assert (result.status, result.metrics) == ("failed", {})
    assert result.message.endswith("NameError: name 'lru_cache' is not defined")
    assert "loading" in result.log


def test_another_kind_of_program_is_not_run_again_for_its_imports(tmp_path):
    site = project(tmp_path)
    result = measure(table(command="sh -c 'echo >> runs'", warmup=2), site, runs=3, profile=True)
    assert len((site.checkout / "runs").read_text()) == 5
    assert not result.artifacts


@pytest.mark.parametrize(
    ("more", "reason"),
    [
        ("cache = 'hot'", "cache: input should be 'warm' or 'cold'"),
        ("matrix.cache = ['hot']", "matrix.cache: expected one of"),
        ("cache = 'cold'\nmatrix.cache = ['warm']", "set it in one place"),
        ("env.PYTHONDONTWRITEBYTECODE = '1'", "Pacewatch controls PYTHONDONTWRITEBYTECODE"),
        ("forbid_imports = ['scikit-learn']", "expected a module's name"),
    ],
)
def test_a_wrong_key_is_refused_with_the_reason(more, reason):
    with pytest.raises(InputError, match=reason):
        table(command="true", more=more)
