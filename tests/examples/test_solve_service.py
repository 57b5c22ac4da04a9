import json
from http.client import HTTPConnection
from threading import Thread

import pytest

from examples.solve_service import service

MODEL = "discount: 0.5 states: 1 actions: stay T: * identity R: * : * : * 3"


@pytest.fixture
def post(tmp_path):
    (tmp_path / "models").mkdir()
    for path in ("models/inside.mdp", "outside.mdp"):
        (tmp_path / path).write_text(MODEL)

    def send(document, **headers):
        connection = HTTPConnection(*server.server_address)
        connection.request("POST", "/", json.dumps(document), {"Content-Type": "application/json"} | headers)
        with connection.getresponse() as response:
            return response.status, json.load(response)

    with service(tmp_path / "models", port=0) as server:
        Thread(target=server.serve_forever, args=(0.01,)).start()
        yield send
        server.shutdown()


def reading(path):
    return {"tabplan": 1, "mdp": {"kind": "file", "path": path}}


def test_a_spec_is_solved(post):
    status, answer = post(reading("inside.mdp"))
    assert (status, answer["start_value"], answer["action"]) == (200, pytest.approx(6), "stay")


def test_only_the_root_can_be_read(post, tmp_path):
    for path in ("../outside.mdp", str(tmp_path / "outside.mdp")):
        status, answer = post(reading(path))
        assert (status, answer["problems"][0]["code"]) == (422, "file-not-allowed")
        assert post(path)[0] == 400


def test_what_a_web_page_could_send_is_refused(post):
    assert post(reading("inside.mdp"), **{"Content-Type": "text/plain"})[0] == 400
    assert post(reading("inside.mdp"), Host="elsewhere.invalid")[0] == 400
