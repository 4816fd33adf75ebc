"""A CSV holds everything that was asked for, one value to a cell."""

import csv
import html
import io
import re

import pytest

from dashboard.models import Point, Series
from dashboard.pages.compare.findings import finding_tables
from dashboard.projects.sync import sync
from runners.protocol.findings import Finding
from tests.support.api import result
from tests.support.pages import P
from tests.support.zoo import MEAN_ONLY, TWINS


def rows(client, address):
    return list(csv.DictReader(io.StringIO(client.get(address).text)))


def test_an_export_has_every_page_series_and_status(zoo, project, repo, api, admin_client):
    params = {"model": TWINS[0], "modality": "image", "concurrency": 1}
    api.upload(zoo.commits[-1], result(benchmark="serve", params=params, status="failed"))
    chosen = "overlay=none&metric=output_throughput&metric=mean_ttft"
    series = Series.objects.filter(metric__in=["output_throughput", "mean_ttft"])
    assert len(rows(admin_client, f"{P}/trends/?{chosen}&page=2&csv=series")) == series.count() > 8
    for page in ("", "trends/"):
        points = rows(admin_client, f"{P}/{page}?{chosen}&csv=points")
        assert len(points) == Point.objects.filter(series__in=series).count() + 1
        (failed,) = [row for row in points if row["Status"] != "ok"]
        assert [failed[name] for name in ("Commit", "model", "Median")] == [
            zoo.commits[-1],
            TWINS[0],
            "",
        ]

    cases = rows(admin_client, f"{P}/models/?csv=serving")
    assert [row["Status"] for row in cases].count("failed") == 1
    assert all(row["Mean TTFT (s)"] for row in cases if row["Model"] == MEAN_ONLY)
    assert {row["frames"] for row in cases} == {"", "4", "16"}

    repo.commits(51)
    sync(project)
    commits = rows(admin_client, f"{P}/commits/?csv=commits")
    assert len(commits) == 60
    assert [row["Results"] for row in commits if row["Tag"] == "v1.0"] == ["ok"]
    tagged = rows(admin_client, f"{P}/commits/?only=tagged&csv=commits")
    assert [row["Tag"] for row in tagged] == ["v1.0.1", "v1.0"]
    for address in (f"{P}/jobs/?state=queued&state=done&csv=jobs", "/fleet/?csv=jobs"):
        assert len(rows(admin_client, address)) == project.jobs.count() > 50


def test_no_export_glues_values_together(showcase, admin_client):
    glued, tables = set(), set()
    for address in showcase.pages:
        for query in re.findall(r'href="(\?[^"]*csv=[^"]*)"', admin_client.get(address).text):
            tables.add(query)
            for row in rows(admin_client, address.partition("?")[0] + html.unescape(query)):
                # An incident's "What" is its title, and has its parts in other columns.
                glued |= {
                    (query, n) for n, v in row.items() if re.search("[·→]", v) and n != "What"
                }
    assert (glued, len(tables) > 15) == (set(), True)


@pytest.mark.parametrize(
    ("cells", "wanted"),
    [
        (["+1.50 s", "-20.0 ms", "not seen"], [{"A (s)": v} for v in ("1.5", "-0.02", "")]),
        (["6 → 1,200"], [{"A": "1200.0", "A at base": "6.0"}]),
        (["9.00 µs → 2.00 s"], [{"A (s)": "2.0", "A at base (s)": "9e-06"}]),
        (["1.10", "2"], [{"A": "1.10"}, {"A": "2"}]),
        (["absent", "2"], [{"A": "absent"}, {"A": "2"}]),
        (["2 smaller"], [{"A": "2 smaller"}]),
    ],
)
def test_a_findings_times_and_counts_are_exported_as_numbers(cells, wanted):
    [table] = finding_tables([Finding(title="T", columns=["A"], rows=[[each] for each in cells])])
    assert [row[0].text for row in table.rows] == cells
    assert list(csv.DictReader(io.StringIO(table.as_csv()))) == wanted
