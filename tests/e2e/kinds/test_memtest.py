import time

import pytest
from harness import GIB, KIB, MIB, codes, eventually, figure, gpu, message, select

SMALL = {"size": "256KiB", "pause_seconds": 0}
ONCE = {**SMALL, "patterns": "random"}
FILL, CHECK, REWRITE = "memtest_fill", "memtest_check", "memtest_rewrite"
# The launches of a pass over one buffer.
LAUNCHES = {FILL: 5, CHECK: 5, REWRITE: 21}
NO_MEMORY = {"action": "fail", "status": -4}


def details(job):
    return job["steps"][0]["details"]


def flip(kernel, offset, bit=0, skip=0):
    rule = {"kernel": kernel, "action": "flip", "skip": skip, "times": 1}
    return {**rule, "offset": offset, "bit": bit}


@pytest.fixture
def card(start, build):
    """A GPU that says it has 4 MiB, in buffers of at most 1 MiB."""

    def card(real_bytes, overflow):
        layers = [build / f"tests/drivers/lib{name}.so" for name in ("small_card", "injector")]
        return start(
            identities=[gpu(0, memory_bytes=4 * MIB, max_allocation_bytes=MIB)],
            POCL_DEVICES="pthread",
            OPENCL_LAYERS=":".join(map(str, layers)),
            SMALL_CARD_BYTES=real_bytes,
            SMALL_CARD_OVERFLOW=overflow,
        )

    return card


def test_job_runs_every_pattern_on_every_device(node):
    job = node.run("memtest", size=MIB + 100 * KIB, passes=2, pause_seconds=0)
    assert job["device_verdicts"] == dict.fromkeys(node.ids(), "pass")
    assert [step["details"]["passes"] for step in job["steps"]] == [2, 2]
    for device in node.devices():
        covered = figure(job, "memtest_covered", device=device["id"])
        assert covered == MIB + 64 * KIB
        share = figure(job, "memtest_coverage", device=device["id"])
        assert share == pytest.approx(covered / device["memory_bytes"])
        assert figure(job, "memtest_errors", device=device["id"]) == 0
    rates = select(job, "memtest_bandwidth", device=node.ids()[0], sweep="rewrite")
    assert {rate["labels"]["pattern"]: rate["samples"] for rate in rates} == {
        "address": 2,
        "moving_inversions": 8,
        "walking_bits": 30,
        "retention": 2,
    }


def test_rates_count_bytes_read_plus_written(node):
    node.inject(*({"kernel": kernel, "action": "slow", "seconds": 0.2} for kernel in LAUNCHES))
    job = node.run("memtest", 0, **SMALL, patterns="address")
    for sweep, moved in (("fill", 1), ("check", 1), ("rewrite", 2)):
        assert 0.5 < figure(job, "memtest_bandwidth", sweep=sweep) / (moved * 256 * KIB / 0.2) <= 1


def test_free_memory_is_found_and_a_flipped_bit_in_its_last_buffer_located(card):
    node = card(3 * MIB + 800 * KIB, "refuse")
    job = node.run("memtest", pause_seconds=0)
    assert (job["verdict"], job["params"]["size"]) == ("pass", None)
    assert details(job)["allocation"]["buffer_bytes"] == [MIB, MIB, MIB, 512 * KIB, 256 * KIB]
    assert figure(job, "memtest_coverage") == 15 / 16

    for pattern, kernel, skip in (("random", FILL, 4), ("moving_inversions", REWRITE, 5)):
        node.inject(flip(kernel, 256 * KIB - 1, bit=6, skip=skip))  # a descent starts at the end
        job = node.run("memtest", patterns=pattern)
        (word,) = details(job)["mismatches"]
        assert (codes(job), figure(job, "memtest_errors")) == (["data_mismatch"], 1)
        assert (word["offset_bytes"], word["buffer"]) == (3840 * KIB - 4, 4)
        assert word["expected"] ^ word["actual"] == 1 << 30
        assert details(job)["flipped_bits"] == [30]
        assert f"offset {3840 * KIB - 4}" in message(job, "data_mismatch")

    node.inject()
    for asked in ({"min_coverage_percent": 95}, {"size": 4 * MIB}):
        job = node.run("memtest", patterns="random", **asked)
        assert (job["verdict"], codes(job)) == ("inconclusive", ["coverage_short"])
        assert figure(job, "memtest_covered") == 3840 * KIB


def test_memory_that_the_driver_keeps_on_the_host_is_not_counted(card):
    job = card(3 * MIB + 64 * KIB, "offload").run("memtest", patterns="random")
    assert (job["verdict"], codes(job)) == ("inconclusive", ["coverage_short"])
    assert figure(job, "memtest_covered") == 3 * MIB
    assert details(job)["allocation"]["offloaded_bytes"] == MIB
    assert "1 MiB was left untested" in message(job, "part_skipped")


def test_aliased_addresses_are_found(card):
    node = card(3 * MIB + 64 * KIB, "wrap")
    job = node.run("memtest", patterns="address")
    word = details(job)["mismatches"][0]
    assert job["verdict"] == "fail"
    assert (word["expected"], word["actual"]) == (word["offset_bytes"], word["expected"] + 3 * MIB)

    # Under a rare seed, two aliased words are equal.
    job = node.run("memtest", patterns="random", seed=1)
    assert figure(job, "memtest_errors") == MIB / 4
    assert [word["buffer"] for word in details(job)["mismatches"]] == [0] * 32
    assert details(job)["flipped_bits"] == list(range(32))
    assert node.run("memtest", patterns="moving_inversions")["verdict"] == "fail"


@pytest.mark.parametrize(
    "pattern, rule, stage, expected",
    [
        ("address", (FILL, 0), "a rewrite of the address pattern in pass 1", 200_000),
        ("address", (REWRITE, 1), "a check of the address pattern in pass 2", 200_000 ^ 0xFFFFFFFF),
        ("moving_inversions", (REWRITE, 0), "a rewrite of the moving_inversions", 0xFFFFFFFF),
        ("moving_inversions", (FILL, 1), "moving_inversions pattern in pass 2", 0x55555555),
        ("walking_bits", (REWRITE, 2), "a rewrite of the walking_bits", 0x08080808),
        ("walking_bits", (REWRITE, 14), "a check of the walking_bits", 0x7F7F7F7F),
    ],
)
def test_each_pattern_holds_its_data(node, pattern, rule, stage, expected):
    node.inject(flip(rule[0], 200_001, bit=3, skip=rule[1]))
    job = node.run("memtest", 0, **SMALL, patterns=pattern, passes=2)
    assert stage in message(job, "data_mismatch")
    assert details(job)["mismatches"] == [
        {"offset_bytes": 200_000, "buffer": 0, "expected": expected, "actual": expected ^ 1 << 11}
    ]


def test_a_slow_device_gets_several_launches_per_buffer(node):
    slow = {"kernel": "stream_write", "action": "slow", "seconds": 0.02}
    node.inject(slow, flip(FILL, 17 * MIB, skip=1))
    job = node.run("memtest", 0, patterns="random", size=18 * MIB)
    assert [word["offset_bytes"] for word in details(job)["mismatches"]] == [17 * MIB]


def test_a_seed_repeats_the_data(node):
    def expected(seed):
        node.inject(flip(FILL, 0))
        return details(node.run("memtest", 0, **ONCE, seed=seed))["mismatch"]["expected"]

    assert expected(7) == expected(7) != expected(8)


def test_the_host_has_its_own_look(node):
    node.inject({"call": "clEnqueueReadBuffer", "min_bytes": 4 * KIB, "action": "flip", "bit": 2})
    job = node.run("memtest", 0, **ONCE)
    assert (job["verdict"], details(job)["flipped_bits"]) == ("fail", [2])


@pytest.mark.parametrize("kernel, count", LAUNCHES.items())
def test_any_one_dropped_kernel_fails(node, kernel, count):
    for skip in range(count + 1):
        node.inject({"kernel": kernel, "action": "drop", "skip": skip, "times": 1})
        job = node.run("memtest", 0, **SMALL, seed=1)
        assert codes(job) == (["data_mismatch"] if skip < count else []), skip
        assert bool(job["measurements"]) == (skip == count)


@pytest.mark.parametrize(
    "rule",
    [
        {"call": "clEnqueueNDRangeKernel"},
        {"call": "clEnqueueReadBuffer", "times": 1},
        {"call": "clEnqueueReadBuffer", "min_bytes": 4 * KIB},
        {"call": "clEnqueueWriteBuffer"},
    ],
    ids=str,
)
def test_dropped_commands_fail_that_device_alone(node, rule):
    assert node.run("memtest", **ONCE, seed=1)["verdict"] == "pass"
    node.inject({**rule, "action": "drop", "device": 1})
    job = node.run("memtest", **ONCE, seed=1)
    assert list(job["device_verdicts"].values()) == ["pass", "fail"]


@pytest.mark.parametrize("call", ["clCreateBuffer", "clEnqueueWriteBuffer", "clEnqueueFillBuffer"])
def test_refused_memory_is_never_a_pass(node, call):
    node.inject({"call": call, **NO_MEMORY})
    job = node.run("memtest", 0, **ONCE)
    assert (job["verdict"], codes(job)) == ("inconclusive", ["out_of_memory"])
    assert job["measurements"] == []


def test_what_memory_there_is_gets_tested(node):
    refusals = [
        {"call": "clCreateBuffer", "min_bytes": 256 * KIB, **NO_MEMORY},
        {"call": "clCreateBuffer", "min_bytes": 64 * KIB, "skip": 1, **NO_MEMORY},
    ]
    node.inject(*refusals)
    job = node.run("memtest", 0, **ONCE)
    assert (job["verdict"], codes(job)) == ("inconclusive", ["coverage_short"])
    assert "only 128 KiB could be tested" in message(job, "coverage_short")
    node.inject(*refusals, flip(FILL, 0))
    assert node.run("memtest", 0, **ONCE)["verdict"] == "fail"


def test_duration_and_pause_are_waited_out(node):
    node.inject({"kernel": FILL, "action": "slow", "seconds": 0.05})
    for params in ({"patterns": "random", "duration_seconds": 1}, {"patterns": "retention"}):
        started = time.monotonic()
        job = node.run("memtest", 0, size="64KiB", **params)
        assert (job["verdict"], time.monotonic() - started >= 1) == ("pass", True)
        assert 1 <= details(job)["passes"] <= 20


def test_a_pause_can_be_cancelled(node):
    params = {"size": "64KiB", "patterns": "retention", "pause_seconds": 86400}
    job_id = node.submit("memtest", params, devices=0)
    eventually(lambda: "allocation" in details(node.job(job_id)))
    node.request("DELETE", f"/v1/jobs/{job_id}")
    job = node.finish(job_id)
    assert (job["verdict"], codes(job), job["measurements"]) == ("inconclusive", ["cancelled"], [])


@pytest.mark.parametrize(
    "params, field",
    [({"size": 8192 * GIB}, "size"), ({"passes": 2, "duration_seconds": 2}, "passes")],
)
def test_impossible_requests_are_refused(node, params, field):
    reply = node.post("/v1/jobs", {"kind": "memtest", "params": params})
    assert (reply.status, reply.json["error"]["field"]) == (400, f"params.{field}")


def test_host_that_is_late_after_every_launch_does_not_slow_the_memory(node):
    """Earlier launches of the step have shown that the events are right; those of another step
    do not count."""
    late = {"action": "slow", "seconds": 0.01, "late": 0.1}
    for fill, timer in (({"action": "pace", "seconds": 0.3}, "events"), (late, "clock")):
        kernels = [FILL, REWRITE]
        others = {"call": "clEnqueueNDRangeKernel", **late}
        node.inject(*({"kernel": kernel, **fill} for kernel in kernels), others)
        job = node.run("memtest", 0, **SMALL, patterns="address")
        (rate,) = select(job, "memtest_bandwidth", sweep="check")
        assert (rate["timer"], 256 * KIB / rate["value"] < 0.1) == (timer, timer == "events")
