import re
from contextlib import closing

import pytest
from harness import KIB, codes, eventually, figure, gpu_id, message
from posing import hopper, start_with_unit_ids
from sensor_rig import NvidiaRig

SMALL = {"size": "512KiB", "duration_seconds": 1}
LONG = {**SMALL, "duration_seconds": 3 * 24 * 3600}

# Iterations of 50 ms that take almost no CPU time.
GENTLE = {"kernel": "burn", "action": "slow", "seconds": 0.05}


def details(job, step=0):
    return job["steps"][step]["details"]


def line(job, name, step=0):
    lines = details(job, step).get("series", {}).get("lines", [])
    return next((line["values"] for line in lines if line["name"] == name), [])


def test_burn_grows_to_its_size_and_reports_a_series(node):
    job = node.run("burn", 0, size="2MiB", duration_seconds=1)
    series = details(job)["series"]
    assert (job["verdict"], job["progress"], figure(job, "burn_errors")) == ("pass", 1, 0)
    assert details(job)["burn"]["covered_bytes"] == 2048 * KIB
    assert details(job)["parts"] == ["memory", "fp32", "fp64", "int32"]
    assert figure(job, "burn_rate") > figure(job, "burn_bandwidth") > 1e5
    assert (series["x"]["unit"], series["x"]["values"][-1] >= 1) == ("seconds", True)
    assert {line["name"]: len(line["values"]) for line in series["lines"]} == dict.fromkeys(
        ("throughput", "temperature", "power", "clock", "errors"), len(series["x"]["values"])
    )
    assert set(line(job, "temperature")) == {None}
    assert "temperature was not watched" in message(job, "part_skipped")


def test_error_in_only_the_first_iteration_fails(node):
    node.inject({"kernel": "burn", "action": "flip", "times": 1}, GENTLE)
    job = node.run("burn", 0, **SMALL)
    assert (job["verdict"], figure(job, "burn_errors"), line(job, "errors")[-1]) == ("fail", 1, 1)
    assert message(job, "data_mismatch").startswith("in iteration 1 of the burn 1 of 8 work-groups")
    assert details(job)["burn"]["iterations"] > 1


@pytest.mark.parametrize(
    "fault, found",
    [({}, "in iteration 2"), ({"argument": 1, "offset": 512 * KIB - 1}, "at offset 524284")],
    ids=["answer", "memory"],
)
def test_error_in_only_the_last_iteration_fails(node, fault, found):
    node.inject(
        {"kernel": "burn", "action": "flip", "skip": 1, "times": 1, **fault},
        {"call": "clEnqueueReadBuffer", "action": "slow", "seconds": 1, "skip": 1, "times": 1},
    )
    job = node.run("burn", 0, **SMALL)
    assert (job["verdict"], details(job)["burn"]["iterations"]) == ("fail", 2)
    assert found in message(job, "data_mismatch")


def test_wrong_memory_is_located_and_counted_once(node):
    flip = {"kernel": "burn", "action": "flip", "argument": 1, "offset": 4000, "times": 1}
    node.inject(flip, GENTLE)
    job = node.run("burn", 0, **SMALL)
    assert (figure(job, "burn_errors"), details(job)["mismatch"]["offset_bytes"]) == (1, 4000)
    assert message(job, "data_mismatch").endswith("in memory")


@pytest.mark.parametrize(
    "rule",
    [
        {"kernel": "burn"},
        {"kernel": "burn", "skip": 1},
        {"kernel": "stream_write"},
        {"kernel": "stream_check"},
        {"call": "clEnqueueReadBuffer", "skip": 1},
    ],
    ids=str,
)
def test_one_dropped_command_fails(node, rule):
    node.inject({**rule, "action": "drop", "times": 1}, GENTLE)
    job = node.run("burn", 0, **SMALL, max_errors=1)
    assert (job["verdict"], set(codes(job))) == ("fail", {"data_mismatch"})


def test_burn_stops_at_max_errors(node):
    node.inject({"kernel": "burn", "action": "drop"})
    job = node.run("burn", 0, **LONG, max_errors=3)
    assert (job["state"], codes(job)) == ("done", ["data_mismatch"] * 3)


def test_refused_memory_is_inconclusive(node):
    node.inject({"call": "clCreateBuffer", "min_bytes": 512 * KIB, "action": "fail", "status": -4})
    job = node.run("burn", 0, **SMALL)
    assert (job["verdict"], codes(job)) == ("inconclusive", ["out_of_memory"])


def test_burn_goes_on_and_warns_if_wgmma_is_refused(start):
    node = start(identities=[hopper(0)], POCL_DEVICES="pthread", rules=[GENTLE])
    job = node.run("burn", **SMALL)
    assert (job["verdict"], figure(job, "burn_errors")) == ("warn", 0)
    assert message(job, "not_covered").startswith("the burn ran without wgmma")
    assert details(job)["parts"] == ["memory", "fp32", "fp64", "int32"]


def test_devices_burn_at_once_and_a_cancel_keeps_their_series(start):
    node = start(rules=[GENTLE])
    job_id = node.submit("burn", LONG)
    eventually(lambda: all(len(line(node.job(job_id), "throughput", s)) > 1 for s in (0, 1)))
    assert node.job(job_id)["timeout_seconds"] > LONG["duration_seconds"]
    node.request("DELETE", f"/v1/jobs/{job_id}")
    job = node.finish(job_id)
    assert (job["state"], job["verdict"]) == ("cancelled", "inconclusive")
    assert all(line(job, "throughput", step)[0] > 0 for step in (0, 1))


def test_series_outlives_a_killed_daemon(start):
    node = start(rules=[GENTLE], POCL_DEVICES="pthread")
    job_id = node.submit("burn", LONG)
    eventually(lambda: len(line(node.job(job_id), "throughput")) > 5)
    node.process.kill()
    node.process.wait()
    job = start(POCL_DEVICES="pthread").job(job_id)
    assert (job["state"], line(job, "throughput")[0] > 0) == ("interrupted", True)


@pytest.mark.long
def test_gpu_gets_its_wrong_unit_named_and_its_sag_reported(start):
    node = start_with_unit_ids(start, 3)
    # Of two work-groups, the second.
    node.inject({"kernel": "burn", "action": "flip", "offset": 16})
    job = node.run("burn", size="1MiB", duration_seconds=60, max_errors=1)
    assert message(job, "unit_wrong").endswith("unit 1 gave a wrong answer in arithmetic")

    node.inject(GENTLE)
    job_id = node.submit("burn", {**SMALL, "duration_seconds": 6})
    # PoCL's cache does not keep the programs that it refuses.
    eventually(lambda: node.job(job_id)["progress"] > 0.55, 240)
    node.inject({**GENTLE, "seconds": 0.25})
    job = node.finish(job_id)
    # PoCL refuses the screen's tests of AMD's own instructions.
    assert (job["verdict"], codes(job)) == ("warn", ["not_covered", "throughput_sag"])
    assert 0.3 < figure(job, "burn_sag") < 0.9


def test_watch_shows_the_newest_point_of_a_running_burn(node):
    node.inject(GENTLE)
    job_id = node.submit("burn", LONG, devices=1)
    eventually(lambda: line(node.job(job_id), "throughput"))
    with closing(node.connect()) as connection:
        connection.request("GET", f"/v1/jobs/{job_id}/watch")
        watch = connection.getresponse()
        first = watch.readline().decode()
        node.request("DELETE", f"/v1/jobs/{job_id}")
        last_status = watch.read().decode().splitlines()[-2]
    newest = rf"{node.ids()[1]}: throughput \S+ \w*op/s, errors 0"
    assert re.search(rf" burn, [\d:]+ left; {newest}$", first)
    assert "throughput" not in last_status


def test_sensors_fill_the_series_and_heat_stops_the_burn(start, build, tmp_path):
    rig = NvidiaRig(build, tmp_path)
    node = rig.start(start, rules=[GENTLE])
    job = node.run("burn", 0, **SMALL)
    assert (job["verdict"], details(job)["burn"]["max_temperature_celsius"]) == ("pass", 89)
    assert figure(job, "burn_power") == pytest.approx(118.25 / 650)
    for name, value in (("temperature", 41), ("power", 118.25), ("clock", 1755e6)):
        assert set(line(job, name)) - {None} == {value}

    job = node.run("burn", 0, **SMALL, max_temperature_celsius=41)
    assert (job["state"], job["verdict"], codes(job)) == ("done", "fail", ["overheated"])

    job_id = node.submit("burn", LONG)
    eventually(lambda: line(node.job(job_id), "throughput", 1))
    rig.set(1, temperature=90)
    eventually(lambda: node.job(job_id)["steps"][1]["state"] == "done")
    assert node.job(job_id)["steps"][0]["state"] == "running"
    assert node.health()[1] == ["fail", "overheated"]
    node.request("DELETE", f"/v1/jobs/{job_id}")
    job = node.finish(job_id)
    assert list(job["device_verdicts"].values()) == ["inconclusive", "fail"]
    assert message(job, "overheated").endswith("at 90 C; the limit is 89 C")
    assert line(job, "temperature", 1)[-1] == 90
    text = node.get(f"/v1/jobs/{job_id}?format=text").text
    assert re.search(r"ELAPSED +THROUGHPUT +TEMPERATURE +POWER +CLOCK +ERRORS\n", text)
    assert re.search(r"op/s +90 C +118 W +1755 MHz +0\n", text) and "PEAK_TEMPERATURE" in text
    assert f",fail,{gpu_id(1)},,,temperature,," in node.get(f"/v1/jobs/{job_id}?format=csv").text

    # Without its sensors, a burn cannot show that the card has cooled.
    node.close()
    rig.set_library(faults={"init": 18})
    node = rig.start(start, rules=[GENTLE], sampled=False)
    assert node.run("burn", 0, **SMALL, max_temperature_celsius=41)["verdict"] == "pass"
    assert node.health()[0] == ["fail", "overheated"]
