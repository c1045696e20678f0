import json
import signal
from http.client import HTTPConnection
from urllib.parse import urlsplit

import pytest

from covaria.app.server import MOST_BYTES
from tests.app.conftest import running


def ask(address, path="", method="GET", body=None, **headers):
    parts = urlsplit(address)
    connection = HTTPConnection(parts.hostname, parts.port, timeout=30)
    connection.request(method, path if path.startswith("/") else parts.path + path, body, headers)
    with connection.getresponse() as response:
        answer = response.status, response.read().decode()
    connection.close()
    return answer


def test_only_the_printed_address_is_answered(address):
    assert urlsplit(address).hostname == "127.0.0.1"
    assert ask(address)[0] == 200
    for path in ("/", "/view", "/wrong/view", urlsplit(address).path[:-2] + "/view"):
        assert ask(address, path)[0] == 403


@pytest.mark.parametrize(
    "header", [{"Host": "other.test"}, {"Origin": "http://other.test"}, {"Origin": "null"}]
)
def test_other_sites_are_refused(address, header):
    assert ask(address, "do/clear", "POST", "{}", **header)[0] == 403


def test_a_large_upload_is_refused_before_it_is_sent(address):
    status, text = ask(address, "file?name=a.csv", "PUT", **{"Content-Length": MOST_BYTES + 1})
    assert status == 413
    assert "covaria classify" in text


@pytest.mark.parametrize("name", ["unknown", "out", "report", "save", "figures", "scheduler"])
def test_no_setting_names_a_file(address, tmp_path, name):
    body = json.dumps({"name": name, "value": str(tmp_path / "a.csv")})
    assert ask(address, "do/set", "POST", body)[0] == 400


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_copies_are_private_and_go_when_it_stops(tmp_path, stop):
    with running(tmp_path) as (process, address):
        ask(address, "file?name=../../a.csv", "PUT", "x,y\n1,2\n")
        (copy,) = tmp_path.rglob("a.csv")
        assert copy.parents[1].parent == tmp_path
        assert copy.parents[1].stat().st_mode & 0o077 == 0
        process.send_signal(stop)
        process.wait(30)
    assert [*tmp_path.rglob("*.csv")] == []
