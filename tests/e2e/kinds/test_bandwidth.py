import pytest
from harness import BRIEF, KIB, MIB, codes, figure, gpu, message, select

SMALL = {"size": "256KiB", "samples": 2}


def test_job_takes_every_figure_on_every_device(node):
    job = node.run("bandwidth", samples=1, size="32MiB")
    assert (job["state"], job["verdict"], job["progress"]) == ("done", "pass", 1)
    assert job["device_verdicts"] == dict.fromkeys(node.ids(), "pass")
    for device in node.ids():
        for test in ("read", "write", "copy", "triad"):
            assert 1e6 < figure(job, "memory_bandwidth", device=device, test=test) < 1e13
        for test in ("host_to_device", "device_to_host", "bidirectional"):
            for memory in ("pinned", "pageable"):
                wanted = {"device": device, "test": test, "host_memory": memory}
                assert 1e6 < figure(job, "transfer_bandwidth", **wanted) < 1e13


@pytest.mark.parametrize(
    "test, kernel, moved",
    [
        ("read", "stream_read", 1),
        ("write", "stream_write", 1),
        ("copy", "stream_copy", 2),
        ("triad", "stream_triad", 3),
    ],
)
def test_rate_counts_bytes_read_plus_written(node, test, kernel, moved):
    node.inject({"kernel": kernel, "action": "slow", "seconds": 0.2})
    job = node.run("bandwidth", 0, tests=test, size="64KiB", samples=1)
    assert 0.55 < figure(job, "memory_bandwidth") / (moved * 64 * KIB / 0.2) <= 1


def test_sweep_gives_a_curve_up_to_the_size(node):
    job = node.run("bandwidth", 0, tests="copy", size="100KiB", samples=3, sweep=True)
    points = [m for m in select(job, "memory_bandwidth") if "x" in m]
    assert [point["x"] for point in points] == [4 * KIB, 16 * KIB, 64 * KIB, 100 * KIB]
    assert all(p["min"] <= p["value"] <= p["max"] and p["samples"] == 3 for p in points)


@pytest.mark.parametrize("size", [4096, 4160, 300_032, 16 * MIB + 64])
def test_sizes_that_fill_no_whole_group(node, size):
    assert node.run("bandwidth", 0, size=size, samples=1)["verdict"] == "pass"


def test_gpu_shapes_give_right_answers_and_find_a_flipped_bit(start):
    node = start(identities=[gpu(0)], POCL_DEVICES="pthread")
    job = node.run("bandwidth", size=300_032, samples=1)
    assert job["verdict"] == "pass"
    assert job["steps"][0]["details"]["kernel_shape"]["group_size"] == 256
    node.inject({"kernel": "stream_copy", "action": "flip", "offset": 300_031, "bit": 7})
    mismatch = node.run("bandwidth", size=300_032, samples=1)["steps"][0]["details"]["mismatch"]
    assert (mismatch["offset_bytes"], mismatch["wrong_bits"]) == (300_028, 1 << 31)


@pytest.mark.parametrize(
    "rule",
    [
        *({"kernel": f"stream_{name}"} for name in ("write", "read", "copy", "triad", "check")),
        {"call": "clEnqueueNDRangeKernel"},
        {"call": "clEnqueueReadBuffer"},
        {"call": "clEnqueueReadBuffer", "min_bytes": 256 * KIB},
        {"call": "clEnqueueWriteBuffer", "min_bytes": 256 * KIB},
    ],
    ids=str,
)
@pytest.mark.parametrize("skip", [0, 2])
def test_one_dropped_command_fails_that_device_alone(node, rule, skip):
    node.inject({**rule, "action": "drop", "device": 1, "skip": skip, "times": 1})
    job = node.run("bandwidth", **SMALL)
    assert codes(job) == ["data_mismatch"]
    assert list(job["device_verdicts"].values()) == ["pass", "fail"]


@pytest.mark.parametrize(
    "rule, stage",
    [
        ({"kernel": "stream_write"}, "the read test"),
        ({"kernel": "stream_copy"}, "the copy test"),
        ({"kernel": "stream_triad"}, "the triad test"),
        (
            {"call": "clEnqueueWriteBuffer", "min_bytes": 256 * KIB},
            "the pinned host_to_device test",
        ),
        ({"call": "clEnqueueReadBuffer", "min_bytes": 256 * KIB}, "the pinned device_to_host test"),
    ],
    ids=str,
)
def test_flipped_bit_is_located(node, rule, stage):
    node.inject({**rule, "action": "flip", "offset": 200_001, "bit": 3})
    job = node.run("bandwidth", 0, **SMALL)
    mismatch = job["steps"][0]["details"]["mismatch"]
    assert job["verdict"] == "fail"
    assert (mismatch["stage"], mismatch["count"], mismatch["offset_bytes"]) == (stage, 1, 200_000)
    assert mismatch["expected"] ^ mismatch["actual"] == mismatch["wrong_bits"] == 1 << 11
    assert "offset 200000" in message(job, "data_mismatch")


def test_a_seed_repeats_the_data(node):
    def expected(seed):
        node.inject({"kernel": "stream_write", "action": "flip"})
        job = node.run("bandwidth", 0, **BRIEF, seed=seed)
        return job["steps"][0]["details"]["mismatch"]["expected"]

    assert expected(7) == expected(7) != expected(8)


def test_refused_memory_is_inconclusive(node):
    node.inject({"call": "clCreateBuffer", "min_bytes": 64 * KIB, "action": "fail", "status": -4})
    job = node.run("bandwidth", 0, **BRIEF)
    assert (job["verdict"], codes(job), job["measurements"]) == (
        "inconclusive",
        ["out_of_memory"],
        [],
    )


@pytest.mark.parametrize(
    "rule",
    [
        {"action": "scale", "factor": 0},
        {"action": "scale", "factor": 1e-3},
        {"action": "scale", "factor": 1e-3, "skip": 2},
        {"action": "scale", "factor": 1e3},
        {"action": "fail"},
    ],
    ids=str,
)
def test_broken_timestamps_give_way_to_the_clock(node, rule):
    node.inject(
        {"call": "clGetEventProfilingInfo", **rule},
        {"kernel": "stream_read", "action": "slow", "seconds": 0.02},
    )
    job = node.run("bandwidth", 0, **BRIEF)
    (measurement,) = job["measurements"]
    assert (job["verdict"], measurement["timer"]) == ("pass", "clock")
    assert measurement["value"] <= 64 * KIB / 0.02
    assert "clock" in message(job, "timer_unreliable")
