"""Bisection by the diffs, with a scripted worker that reports import trees."""

import pytest

from dashboard.incidents.analysis import analyse
from dashboard.models import Job
from dashboard.projects.sync import sync
from dashboard.repository.diffs import Files, changed_paths
from runners.git import Repository
from tests.dashboard.test_bisection import SPARSE, Lab
from tests.support.api import around, result

NAMED, LOADED, OTHER = "src/app/config.py", "src/app/__init__.py", "README.md"


class GuidedLab(Lab):
    """Measures positions 1 and 17. From `slow` on, `app.config` imports something heavy."""

    def __init__(self, repo, edits, slow, versions=lambda position: {}):
        super().__init__(repo, SPARSE, 1)
        self.slow, self.versions, self.flukes = slow, versions, {}
        self.work()
        for position in range(2, 18):
            repo.commit("Change", {edits.get(position, OTHER): str(position)})
        sync(self.project)

    def work(self):
        while assignment := self.worker.claim():
            job = Job.objects.get(pk=assignment["job"])
            body = {"outcome": "measured", "head": self._report(job, job.commit)}
            body |= {"base": self._report(job, job.base)} if job.base else {}
            self.worker.post(f"/attempts/{assignment['attempt']}/report", body, 204)
            analyse()
        return self

    def _report(self, job, commit):
        slow = commit.position >= self.slow
        modules = [
            ["app", -1, 1000, "", "", "app/__init__.py"],
            ["app.config", 0, 1000, "app", "app/__init__.py:1", "app/config.py"],
            *[["heavy", 1, 300_000, "app.config", "app/config.py:1"]] * slow,
        ]
        seconds = 1.3 if slow else 1
        if commit == job.commit and (flukes := self.flukes.get(job.purpose)):
            seconds = flukes.pop(0)
        artifacts = {"imports": {"modules": modules, "own": ["app"]}}
        measured = result(*around(seconds), artifacts=artifacts, tool="pacewatch", settings="usual")
        return {"results": [measured], "packages": self.versions(commit.position)}

    def compared(self):
        jobs = self.project.jobs.filter(purpose__in=["confirm", "bisect"]).order_by("pk")
        return list(jobs.values_list("base__position", "commit__position"))

    def culprits(self):
        return [(i.first.position, i.last.position, i.proved) for i in self.project.incidents.all()]


@pytest.fixture
def lab(state, repo):
    return lambda *args, **more: GuidedLab(repo, *args, **more)


@pytest.mark.parametrize(
    ("culprit", "probes"),
    [
        (12, [(11, 12)]),
        (6, [(11, 12), (1, 3), (5, 6)]),
        # Nothing loaded changed there, so its pair is repeated.
        (9, [(11, 12), (1, 3), (5, 6), (1, 10), (1, 6), (1, 8), (1, 9), (8, 9), (8, 9)]),
    ],
    ids=["named", "loaded", "neither"],
)
def test_named_files_come_first_then_loaded_ones_and_then_halving(lab, culprit, probes):
    lab = lab({3: LOADED, 6: LOADED, 12: NAMED}, culprit).work()
    assert lab.culprits() == [(culprit, culprit, True)]
    assert lab.compared() == [(1, 17), *probes]


@pytest.mark.parametrize("second", [1, 0.7], ids=["nothing", "the opposite"])
def test_a_change_without_a_cause_raises_nothing_unless_it_shows_twice(lab, second):
    lab = lab({}, slow=99, versions=lambda position: {"app": f"1.dev{position}"})
    lab.flukes = {"scheduled": [1.3], "confirm": [1.3, second]}
    assert lab.work().compared() == [(1, 17), (1, 17)]
    assert lab.culprits() == []


def test_the_page_says_which_probe_tried_a_suspect(lab, admin_client):
    incident = lab({12: NAMED}, 12).work().project.incidents.get()
    rows = admin_client.get(f"/projects/demo/incidents/{incident.pk}/").context["bisection"].rows
    steps = [(row[2].text, row[2].note) for row in rows]
    assert steps == [("2. bisect", "a suspect, by its diff or its gate"), ("1. confirm", "")]


def test_other_packages_are_a_cause(lab):
    lab = lab({}, slow=2, versions=lambda position: {"heavy": "2" if position > 1 else "1"}).work()
    assert lab.culprits() == [(2, 2, True)]
    # The last probe and its proof have the same commits. The rerun is not repeated.
    assert lab.compared() == [(1, 17), (1, 9), (1, 5), (1, 3), (1, 2), (1, 2)]


@pytest.mark.parametrize(
    ("gated", "fluke", "probes"),
    [
        ([12], [], []),
        ([3, 6], [], [(11, 12)]),
        ([9], [1.3], [(8, 9), (1, 6), (11, 12)]),
    ],
    ids=["at the culprit", "at innocent commits", "wrongly"],
)
def test_what_a_gate_has_measured_is_not_measured_again(lab, gated, fluke, probes):
    lab = lab({3: NAMED, 6: NAMED, 12: NAMED}, 12)
    lab.flukes = {"gate": fluke}
    for position in gated:
        lab.api.post("gate", {"head": lab.sha(position)})
    assert lab.work().culprits() == [(12, 12, True)]
    assert lab.compared() == [(1, 17), *probes]


def test_a_diff_is_read_for_merges_renames_and_odd_names(repo):
    odd = repo.commit("Add", {f":{repo.root}": "", "a\nb.py": "1"})
    repo.git("checkout", "-q", "-b", "side")
    repo.git("mv", "app.py", "moved.py")
    repo.commit()
    repo.git("checkout", "-q", "main")
    empty = repo.commit()
    repo.git("merge", "-q", "--no-edit", "side")
    shas = [repo.root, odd, empty, repo.git("rev-parse", "HEAD")]
    assert list(changed_paths(Repository(repo.path), shas).values()) == [
        [f":{repo.root}", "a\nb.py"],
        [],
        ["app.py", "moved.py"],
    ]


@pytest.mark.parametrize(
    ("path", "loaded"),
    [("src/app/a.py", True), ("vendor/lib", True), ("myapp/a.py", False), ("a.py", False)],
)
def test_a_path_matches_an_installed_file_or_the_submodule_that_holds_one(path, loaded):
    assert Files(["app/a.py", "vendor/lib/b.py"]).among([path]) == loaded
