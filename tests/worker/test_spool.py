import pytest

from runners.client import Client
from runners.errors import PacewatchError
from runners.protocol.jobs import Report
from runners.worker.spool import Spool
from tests.support.api import result
from tests.support.services import HANG_UP, HttpService

REPORT = Report(outcome="measured", head={"results": [result(1.5, artifacts={"profile": [1]})]})


class Server(HttpService):
    """Answers reports from a list, and then takes them."""

    def __init__(self):
        super().__init__()
        self.to_reports, self.to_all, self.taken = [], None, []

    def answer(self, request):
        if self.to_all or not request.path.endswith("/report"):
            return self.to_all or (204, b"")
        if self.to_reports:
            return self.to_reports.pop(0), b""
        self.taken.append(request.body)
        return 204, b""


@pytest.fixture
def server():
    with Server() as server:
        yield server


@pytest.fixture
def start(server, tmp_path):
    """Each call is a new start of the worker. One report lies in its spool."""
    client = Client(server.url, "")

    def start():
        return Spool(tmp_path / "spool", client, [], lambda: client.post("/workers", "{}"))

    folder = start().folder("one")
    folder.exchange.mkdir(parents=True)
    folder.save(REPORT)
    return start


@pytest.mark.parametrize("outage", [HANG_UP, (502, b""), (404, b""), (401, b"")])
def test_a_report_outlasts_any_outage_and_a_restart(server, start, outage):
    server.to_all, spool = outage, start()
    for _ in range(7):
        with pytest.raises(PacewatchError):
            spool.flush()
    server.to_all = None
    start().flush()
    start().flush()
    assert [Report(**body) for body in server.taken] == [REPORT]


def test_a_report_that_cannot_be_spooled_is_sent_from_memory(server, start):
    spool = start()
    spool.flush()
    nowhere = spool.folder("two")
    nowhere.save(REPORT)
    server.to_reports = [503]
    with pytest.raises(PacewatchError):
        spool.deliver(nowhere, REPORT)
    spool.flush()
    assert [Report(**body) for body in server.taken] == [REPORT, REPORT]


def test_a_report_that_is_too_large_keeps_its_samples(server, start):
    server.to_reports = [413]
    start().flush()
    (sent,) = Report(**server.taken[0]).head.results
    assert (sent.metrics["wall_time"].samples, sent.artifacts) == ([1.5], {})


def test_a_refused_report_is_kept_aside_and_stated_as_a_fault(server, start, tmp_path):
    server.to_reports = [422]
    start().flush()
    assert [body["outcome"] for body in server.taken] == ["fault"]
    assert Report.model_validate_json((tmp_path / "refused" / "one.json").read_text()) == REPORT
    assert not list((tmp_path / "spool").iterdir())


def test_a_killed_attempt_is_reported_with_both_ends_of_its_log(server, start):
    folder = start().folder("one")
    folder.report.unlink()
    folder.log.write_text(f"first\n{'x' * 2_000_000}\nlast")
    start().flush()
    (sent,) = server.taken
    lines = sent["log"].splitlines()
    assert (sent["outcome"], lines[0], lines[-1]) == ("interrupted", "first", "last")
    assert len(sent["log"]) < 600_000
