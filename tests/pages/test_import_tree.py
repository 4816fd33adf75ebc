import csv
import io

import pytest

from dashboard.models import Result
from tests.support.api import Api, result
from tests.support.pages import P


def test_a_results_page_has_the_tree_the_lazy_lines_and_every_module_as_csv(
    project, repo, admin_client
):
    modules = [["app", -1, 1000], ["heavy", 0, 900_000, "app", "app.py:3"], ["tiny", 0, 10]]
    modules.append(["site", -1, 0])
    lazy = [["heavy", 900_000, 1, [["app.py:3", "from heavy import <b>"]], 1]]
    imports = {"modules": modules, "own": ["app"], "lazy": lazy}
    Api("write").upload(repo.root, result(1.0, artifacts={"imports": imports}))
    address = f"{P}/results/{Result.objects.get().pk}/"
    savings, _, tree = admin_client.get(address).text.partition("Import tree")
    assert "<code>from heavy import &lt;b&gt;</code>" in savings
    assert 'heavy <small class="code">app.py:3</small>' in tree
    assert tree.count("1 smaller module") == tree.count("own start, not timed") == 1
    rows = list(csv.reader(io.StringIO(admin_client.get(f"{address}?csv=imports").text)))
    assert rows[1:] == [
        ["app", "", "", "0.001", "0.90101"],
        ["heavy", "app", "app.py:3", "0.9", "0.9"],
        ["tiny", "app", "", "1e-05", "1e-05"],
        ["site", "", "", "0.0", "0.0"],
    ]


@pytest.mark.parametrize(("microseconds", "charted"), [(10, False), (900_000, True)])
def test_imports_that_cost_nothing_get_no_chart(project, repo, admin_client, microseconds, charted):
    imports = {"modules": [["app", -1, 1000], ["other", 0, microseconds]], "own": ["app"]}
    Api("write").upload(repo.root, result(1.0, artifacts={"imports": imports}))
    shown = admin_client.get(f"{P}/results/{Result.objects.get().pk}/").text
    assert ("Costliest dependencies" in shown) == charted
