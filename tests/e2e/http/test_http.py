"""Errors, bounds and formats."""

import csv
import io
import json
import re
import socket
from contextlib import ExitStack, closing

import pytest
from harness import BRIEF, DAWDLE, ENDLESS, eventually


def bandwidth(**params):
    return {"kind": "bandwidth", "params": params}


@pytest.mark.parametrize(
    "body, code, field",
    [
        (b"", "invalid_json", None),
        (b"kind=bandwidth", "invalid_json", None),
        (b"[]", "invalid_json", None),
        (b"[" * 5000, "invalid_json", None),
        (b'{"kind":"bandwidth","kind":"latency"}', "invalid_json", None),
        ('{"kind":"bandwidth"}'.encode("utf-16"), "invalid_json", None),
        ({}, "invalid_value", "kind"),
        ({"kind": "speed"}, "unknown_kind", "kind"),
        ({"kind": "bandwidth", "size": 1}, "unknown_field", "size"),
        ({"kind": "bandwidth", "devices": []}, "invalid_value", "devices"),
        ({"kind": "bandwidth", "devices": ""}, "invalid_value", "devices"),
        ({"kind": "bandwidth", "devices": "0,7"}, "unknown_device", "devices"),
        ({"kind": "bandwidth", "timeout_seconds": 0}, "invalid_value", "timeout_seconds"),
        ({"kind": "bandwidth", "tag": "x" * 257}, "invalid_value", "tag"),
        (bandwidth(sizes=1), "unknown_field", "params.sizes"),
        (bandwidth(size="lots"), "invalid_value", "params.size"),
        (bandwidth(size=-4096), "invalid_value", "params.size"),
        (bandwidth(size="1000GiB"), "invalid_value", "params.size"),
        (bandwidth(samples=1.5), "invalid_value", "params.samples"),
        (bandwidth(tests=[]), "invalid_value", "params.tests"),
        ({"kind": "latency", "params": {"stride": 100}}, "invalid_value", "params.stride"),
    ],
    ids=lambda value: str(value)[:40],
)
def test_bad_submission_is_400_and_queues_nothing(node, body, code, field):
    before = node.get("/v1/jobs?limit=1").text
    reply = node.post("/v1/jobs", body)
    error = reply.json["error"]
    assert (reply.status, error["code"], error.get("field")) == (400, code, field)
    assert node.get("/v1/jobs?limit=1").text == before


@pytest.mark.parametrize(
    "method, path, status",
    [
        ("GET", "/v2/jobs", 404),
        ("GET", "/v1/jobs/nothing", 404),
        ("DELETE", "/v1/jobs/nothing", 404),
        ("GET", "/v1/devices/9", 404),
        ("PUT", "/v1/jobs", 405),
        ("GET", "/v1/jobs/a%00b", 400),
        ("GET", "/v1/devices?colour=1", 400),
        ("GET", "/v1/devices?format=xml", 400),
        ("GET", "/v1/jobs?verdict=failed", 400),
        ("GET", "/v1/jobs?since=yesterday", 400),
        ("GET", "/v1/jobs?limit=0", 400),
        ("POST", "/v1/jobs?wait=soon", 400),
    ],
)
def test_bad_request_line(node, method, path, status):
    reply = node.request(method, path)
    assert reply.status == status and reply.json["error"]["message"]


def test_body_is_json_whatever_its_type_and_may_have_a_bom(node):
    body = b"\xef\xbb\xbf" + json.dumps(bandwidth(**BRIEF)).encode() + b"\r\n"
    reply = node.request(
        "POST", "/v1/jobs?wait=60", body, {"Content-Type": "application/x-www-form-urlencoded"}
    )
    assert (reply.status, reply.json["verdict"]) == (200, "pass")


def test_large_body_is_413_announced_or_chunked(node):
    assert node.request("POST", "/v1/jobs", None, {"Content-Length": "65537"}).status == 413
    with closing(node.connect()) as connection:
        connection.request("POST", "/v1/jobs", iter([b" " * 40000] * 2))
        assert connection.getresponse().status == 413


@pytest.mark.threads
def test_connections_and_waiters_are_bounded(start):
    node = start("--max-connections", 4, rules=[DAWDLE])
    job_id = node.submit(params=ENDLESS)

    def refusal(path):
        return eventually(lambda: node.get(path).json.get("error"))["code"]

    def connect():
        return socket.create_connection(("127.0.0.1", node.port))

    def error_beside_two_more():
        """One of them gets no place if the last request's connection still has its own."""
        with connect(), connect():
            return node.get("/healthz").json.get("error")

    with ExitStack() as stack:
        for _ in range(2):
            waiter = stack.enter_context(connect())
            waiter.sendall(f"GET /v1/jobs/{job_id}?wait=60 HTTP/1.0\r\n\r\n".encode())
        node.get("/healthz")
        assert refusal(f"/v1/jobs/{job_id}?wait=0.01") == "too_many_waiters"
        assert eventually(error_beside_two_more)["code"] == "too_many_connections"
    assert eventually(lambda: node.get(f"/v1/jobs/{job_id}?wait=0.01").status == 202)


@pytest.mark.parametrize(
    "method, path, body, headers, status, words",
    [
        ("GET", "/healthz", None, {"Cookie": "x" * 17000}, 431, "header"),
        ("GET", "/v1/jobs?tag=" + "x" * 17000, None, {}, 414, "too"),
        ("GET", "/v1/jobs?limit=501", None, {}, 400, "1 to 500"),
        ("GET", "/v1/jobs/any?wait=86401", None, {}, 400, "0 to 86400"),
        ("GET", "/v1/health?devices=" + "0," * 256 + "0", None, {}, 400, "256"),
        ("POST", "/v1/jobs", b"[" * 2049 + b"]" * 2049, {}, 400, "depth"),
        ("POST", "/v1/jobs", bandwidth(tests=["read"] * 5000), {}, 400, "tests"),
        ("POST", "/v1/jobs", bandwidth(samples=1001), {}, 400, "1000"),
        ("POST", "/v1/jobs", bandwidth(size="99999999999TiB"), {}, 400, "size"),
        ("POST", "/v1/jobs", bandwidth(), {"Idempotency-Key": "k" * 256}, 400, "255 bytes"),
        ("POST", "/v1/reserve?owner=" + "o" * 129, None, {}, 400, "128 bytes"),
        ("PUT", "/v1/baselines/" + "n" * 300, {}, {}, 400, "64"),
        ("PUT", "/v1/baselines/big", None, {"Content-Length": "1048577"}, 413, "1MiB"),
    ],
    ids=lambda value: str(value)[:24],
)
def test_refusal_past_a_limit_names_it(node, method, path, body, headers, status, words):
    reply = node.request(method, path, body, headers)
    text = reply.text.replace(" MiB", "MiB")
    assert reply.status == status and words.lower() in text.lower(), reply.text


def test_500_idle_or_slow_connections_do_not_lock_out_a_scrape(node):
    beginnings = [
        b"",
        b"GET /metr",
        b"GET /metrics HTTP/1.1\r\nHost: localh",
        b"POST /v1/jobs HTTP/1.1\r\nHost: localhost\r\nContent-Length: 999\r\n\r\n{",
        b"GET /v1/kinds HTTP/1.1\r\nHost: localhost\r\n\r\n",  # whose answer is never read
    ]
    with ExitStack() as stack:
        for beginning in beginnings * 100:
            slow = stack.enter_context(socket.create_connection(("127.0.0.1", node.port)))
            slow.sendall(beginning)
        assert node.metric("ready") == [1]
        assert node.run("bandwidth", **BRIEF)["verdict"] == "pass"
        assert node.get("/healthz").status == 200


def test_text_starts_with_a_drain_reason(node):
    first, second = node.ids()
    body = bandwidth(**BRIEF)
    lines = node.post("/v1/jobs?wait=60&format=text", body).text.splitlines()
    assert lines[0].startswith("PASS ok all: ")
    assert lines[3].index("VALUE") == lines[4].index("test=read") + len("test=read  ")
    node.inject({"kernel": "stream_write", "device": 1, "action": "flip"})
    text = node.post("/v1/jobs?wait=60&format=text", body).text
    assert text.startswith(f"FAIL data_mismatch {second}: during the read test 1 word was wrong")


def test_stored_job_is_the_one_that_was_answered(node):
    answer = node.post("/v1/jobs?wait=60", {**bandwidth(**BRIEF), "tag": "caf\u00e9\n"})
    assert node.get(answer.headers["Location"]).text == answer.text


def test_csv_has_a_row_for_each_measurement_in_base_units(node):
    job = node.run("bandwidth", **BRIEF)
    rows = list(csv.DictReader(io.StringIO(node.get(f"/v1/jobs/{job['id']}?format=csv").text)))
    assert [(row["device"], row["unit"], float(row["value"])) for row in rows] == [
        (m["device"], m["unit"], pytest.approx(m["value"])) for m in job["measurements"]
    ]


def test_tag_stays_text_everywhere(node):
    tag = '=HYPERLINK("x"),\n\x1b[2Jerror forged'
    assert node.finish(node.submit(tag=tag))["tag"] == tag
    (row,) = csv.DictReader(io.StringIO(node.get("/v1/jobs?limit=1&format=csv").text))
    assert row["tag"] == "'" + tag
    for text in (node.log, node.get("/v1/jobs?limit=1&format=text").text):
        assert r",\n\x1b[2Jerror forged" in text and "\x1b" not in text


def test_owner_stays_text_everywhere(node):
    owner = '=cmd|"x",\n\x1b[2J\u202eerror forged'
    assert node.post("/v1/reserve", {"devices": 1, "owner": owner}).status == 200
    try:
        assert [hold["owner"] for hold in node.devices()[1]["holds"]] == [owner]
        job = f"/v1/jobs/{node.finish(node.submit(devices=1, tag=owner))['id']}"
        paths = ["/v1/devices", "/v1/devices/1", "/v1/devices/1/report", "/v1/health", "/v1/jobs"]
        texts = [node.get(f"{path}?format=text").text for path in [*paths, job, f"{job}/watch"]]
        for text in [*texts, node.log, node.get("/metrics").text]:
            assert not re.search("[\x1b\u202e]|,\n", text)
        assert all(r"\u202eerror forged" in text for text in (texts[1], texts[-1], node.log))
        for path in [*paths, job]:
            rows = csv.reader(io.StringIO(node.get(f"{path}?format=csv").text))
            assert not [cell for row in rows for cell in row if cell.startswith("=")]
    finally:
        node.post("/v1/resume?all=true")


@pytest.mark.parametrize(
    "path, heading",
    [
        ("/v1/devices", "INDEX"),
        ("/v1/devices/0", "FIELD"),
        ("/v1/kinds", "KIND"),
        ("/v1/jobs", "ID"),
        ("/healthz", "FIELD"),
        ("/readyz", "FIELD"),
    ],
)
def test_every_listing_comes_as_text_and_csv(node, path, heading):
    assert node.get(f"{path}?format=text").text.split()[0] == heading
    rows = list(csv.reader(io.StringIO(node.get(f"{path}?format=csv").text)))
    assert rows[0][0] == heading.lower() and len({len(row) for row in rows}) == 1
