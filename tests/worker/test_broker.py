import ssl

import pytest

from runners.broker.app import make_app


@pytest.mark.parametrize(
    ("url", "checking"),
    [
        ("rediss://127.0.0.1/0", {"ssl_cert_reqs": ssl.CERT_REQUIRED}),
        ("rediss://127.0.0.1/0?ssl_cert_reqs=none", {"ssl_cert_reqs": ssl.CERT_NONE}),
        ("redis://127.0.0.1/0", False),
    ],
)
def test_a_tls_broker_has_its_certificate_checked_unless_its_url_says_no(
    monkeypatch, url, checking
):
    monkeypatch.setenv("REDIS_URL", url)
    assert make_app("queue").connection_for_write().ssl == checking
