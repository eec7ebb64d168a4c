"""A runner that crashes, hangs or makes no sense costs one job, on its own device."""

import os
import signal
import subprocess
from pathlib import Path

import pytest
from harness import BRIEF, DAWDLE, ENDLESS, TINY, codes, eventually, gpu, message, is_gone


@pytest.mark.parametrize(
    "action, words",
    [
        ("crash", "signal 11 (Segmentation fault) in clEnqueueNDRangeKernel during the read test"),
        ("babble", "unreadable"),
    ],
)
def test_lost_runner_is_replaced(start, action, words):
    node = start()
    before = [device["runner_pid"] for device in node.devices()]
    node.inject({"kernel": "stream_read", "device": 0, "action": action})
    job = node.run("bandwidth", **BRIEF)
    assert job["state"] == "failed"
    assert list(job["device_verdicts"].values()) == ["inconclusive", "pass"]
    assert words in message(job, "runner_lost")
    node.inject()
    assert node.run("bandwidth", **BRIEF)["verdict"] == "pass"
    after = [device["runner_pid"] for device in node.devices()]
    assert after[0] != before[0] and after[1] == before[1]


def test_hung_device_fails_at_once_until_its_driver_recovers(start):
    node = start("--hang-seconds", 2)
    assert node.run("bandwidth", **BRIEF)["verdict"] == "pass"
    node.inject(
        {"call": "clEnqueueNDRangeKernel", "kernel": "stream_read", "device": 0, "action": "hang"},
        {"call": "clCreateContext", "device": 0, "action": "fail"},
    )
    job = node.run("bandwidth", **BRIEF)
    assert list(job["device_verdicts"].values()) == ["fail", "pass"]
    assert "clEnqueueNDRangeKernel" in message(job, "device_hung")
    assert node.metric("device_state", state="hung") == [1, 0]
    assert codes(node.run("bandwidth", **BRIEF)) == ["device_hung"]
    node.inject()
    node.await_state(0, "ready")
    assert node.run("bandwidth", **BRIEF)["verdict"] == "pass"


def test_deadline_kills_a_stalled_runner_without_calling_it_hung(start):
    node = start("--hang-seconds", 100, rules=[{"kernel": "stream_read", "action": "hang"}])
    job = node.finish(node.submit(devices=0, timeout_seconds=1))
    assert (job["verdict"], codes(job)) == ("inconclusive", ["deadline_exceeded"])
    node.inject()
    assert node.run("bandwidth", 0, **BRIEF)["verdict"] == "pass"


@pytest.mark.parametrize(
    "call, words",
    [
        ("clEnqueueNDRangeKernel", "clEnqueueNDRangeKernel failed with CL_OUT_OF_RESOURCES"),
        ("clGetEventInfo", "a queued command failed with CL_OUT_OF_RESOURCES"),
    ],
)
def test_driver_error_names_the_call(node, call, words):
    node.inject({"call": call, "action": "fail", "status": -5})
    job = node.run("bandwidth", 0, **BRIEF)
    assert (job["state"], job["verdict"], job["measurements"]) == ("failed", "inconclusive", [])
    assert words in message(job, "driver_error")


def test_device_without_a_context_says_why_and_recovers(start):
    node = start(rules=[{"call": "clCreateContext", "device": 1, "action": "fail"}], ready=False)
    node.await_state(1, "unavailable")
    assert "clCreateContext" in node.devices()[1]["state_reason"]
    assert list(node.run("bandwidth", **BRIEF)["device_verdicts"].values()) == [
        "pass",
        "inconclusive",
    ]
    node.inject()
    node.await_state(1, "ready")


def test_idle_release_ends_the_runner_until_the_next_job(start):
    node = start("--idle-release", 0.3, ready=False)
    eventually(lambda: node.log.count("context_released") == 2)
    assert [(d["state"], d["runner_pid"]) for d in node.devices()] == [("ready", None)] * 2
    assert node.run("bandwidth", **BRIEF)["verdict"] == "pass"


def test_daemon_loads_no_driver_and_runners_get_no_settings(start, tmp_path):
    (tmp_path / "token").write_text("secret")
    node = start(GPUDIAGD_TOKEN_FILE=tmp_path / "token")
    runner = Path(f"/proc/{node.devices()[0]['runner_pid']}")
    assert "libpocl" in (runner / "maps").read_text()
    assert "libpocl" not in Path(f"/proc/{node.process.pid}/maps").read_text()
    assert b"GPUDIAGD_" not in (runner / "environ").read_bytes()


def test_runners_die_with_the_daemon(start):
    node = start(rules=[DAWDLE])
    runners = [device["runner_pid"] for device in node.devices()]
    node.await_step(node.submit(params=ENDLESS))
    os.kill(runners[1], signal.SIGSTOP)
    node.process.kill()
    node.process.wait()
    assert eventually(lambda: all(map(is_gone, runners)))


def test_children_hold_nothing_that_the_daemon_inherited(build, start, tmp_path):
    starter = tmp_path / "starter"
    starter.write_text(f'#!/bin/bash\nexec "{build}/gpudiagd" "$@" 77>"{tmp_path}/held"\n')
    starter.chmod(0o755)
    node = start(binary=starter, POCL_DEVICES="pthread")
    assert os.path.exists(f"/proc/{node.process.pid}/fd/77")
    folder = f"/proc/{node.devices()[0]['runner_pid']}/fd"
    files = [os.path.realpath(f"{folder}/{fd}") for fd in os.listdir(folder)]
    assert str(tmp_path / "held") not in files
    assert sum("socket:" in file for file in files) == 1


@pytest.mark.parametrize("identities, gain", [([gpu(0)], 10), ([], 0)], ids=["gpu", "cpu"])
def test_only_a_gpu_s_runner_gets_a_higher_priority(start, identities, gain):
    own = os.getpriority(os.PRIO_PROCESS, 0)
    if int(subprocess.check_output(["nice", "-n", "-10", "nice"])) != own - 10:
        pytest.skip("needs the right to raise a priority")
    node = start(identities=identities, POCL_DEVICES="pthread", INJECTOR_KEEPS_PRIORITY=1)
    (device,) = node.devices()
    assert os.getpriority(os.PRIO_PROCESS, device["runner_pid"]) == own - gain


@pytest.mark.long
def test_check_builds_all_its_programs_before_it_measures(start, tmp_path):
    trace = tmp_path / "trace"
    watched = {"action": "slow", "trace": str(trace)}
    rules = [{"call": "clBuildProgram", **watched}, {"kernel": "units_probe", **watched}]
    node = start(identities=[gpu(0, **TINY)], rules=rules, ready=False, POCL_DEVICES="pthread")
    assert node.check().status == 200
    calls = [line.split()[0] for line in trace.read_text().splitlines()]
    # Those of bandwidth, units, sdc, latency and memtest, and compute's three types.
    assert calls.index("clEnqueueNDRangeKernel") >= 8


@pytest.mark.long
def test_many_slow_builds_are_no_hang(start):
    """Together they take longer than the 12 s that one may."""
    rules = [{"call": "clBuildProgram", "action": "slow", "seconds": 4}]
    settings = {"identities": [gpu(0, **TINY)], "rules": rules, "POCL_DEVICES": "pthread"}
    reply = start("--hang-seconds", 2, ready=False, **settings).check()
    assert reply.status == 200, reply.json["summary"]


@pytest.mark.long
def test_one_build_that_hangs_among_many_is_a_hang(start):
    rules = [{"call": "clBuildProgram", "action": "hang", "skip": 2, "times": 1}]
    settings = {"identities": [gpu(0, **TINY)], "rules": rules, "POCL_DEVICES": "pthread"}
    reply = start("--hang-seconds", 1, ready=False, **settings).check()
    assert "clBuildProgram" in message(reply.json, "device_hung")
