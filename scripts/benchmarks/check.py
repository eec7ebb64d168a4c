"""The quick check on device 0: its time, its steadiness, and whether it sees 8%."""

import time
from statistics import median

from .bench import Bench
from .daemon import Daemon, Json, figure, select

IN_A_ROW = 50
AGAINST_BASELINE = 5


def check(daemon: Daemon, query: str = "") -> tuple[Json, float]:
    started = time.monotonic()
    job = daemon.request("POST", f"/v1/check?{query}").json
    return job, time.monotonic() - started


def widest_spread(jobs: list[Json], name: str) -> tuple[str, float]:
    """The test whose values stray furthest from their median, and by what share."""
    spreads = {}
    for test in (m["labels"]["test"] for m in select(jobs[0], name)):
        values = [figure(job, name, test=test) for job in jobs]
        spreads[test] = max(abs(value / median(values) - 1) for value in values)
    return max(spreads.items(), key=lambda item: item[1])


def flags_raised_baseline(daemon: Daemon, job: Json) -> float:
    baseline = daemon.request("POST", f"/v1/baselines?name=own&job={job['id']}").json
    for run in baseline["runs"]:
        for saved in run["figures"]:
            saved["value"] *= 1 / 1.08 if saved["unit"] == "seconds" else 1.08
    daemon.request("PUT", "/v1/baselines/raised", baseline)
    verdicts = [
        check(daemon, "devices=0&baseline=raised")[0]["verdict"] for _ in range(AGAINST_BASELINE)
    ]
    return sum(verdict in ("warn", "fail") for verdict in verdicts) / len(verdicts)


def run_on_gpu(bench: Bench, daemon: Daemon) -> None:
    rounds = [check(daemon, "devices=0") for _ in range(IN_A_ROW)]
    jobs, seconds = [job for job, _ in rounds], [took for _, took in rounds]
    verdicts = [job["verdict"] for job in jobs]
    bench.show(f"quick, median of {IN_A_ROW} in a row", median(seconds), "s", most=2)
    bench.show("quick, slowest", max(seconds), "s", most=2)
    for place, step in enumerate(jobs[0]["steps"]):
        bench.show(
            f"  step {step['kind']}", median(job["steps"][place]["seconds"] for job in jobs), "s"
        )
    bench.show("warned", verdicts.count("warn"), most=2)
    bench.show(
        "failed or inconclusive", IN_A_ROW - verdicts.count("pass") - verdicts.count("warn"), most=0
    )
    bench.show(
        "had a step repeated",
        sum(any(step["attempts"] > 1 for step in job["steps"]) for job in jobs),
    )
    for job, took in rounds:
        if job["verdict"] != "pass":
            print(f"    {job['verdict']} after {took:.2f} s: {job['summary']}")
    bench.show(
        "least memory covered", min(figure(job, "memtest_coverage") for job in jobs), least=0.95
    )
    bench.show(
        "fewest units seen",
        min(figure(job, "answering_units") for job in jobs),
        least=daemon.devices()[0]["compute_units"],
    )
    for name in ("memory_bandwidth", "compute_rate"):
        test, spread = widest_spread(jobs, name)
        bench.show(f"{name}, furthest from median ({test})", spread * 100, "%", most=1)
    bench.show(
        "share flagged against a baseline raised by 8%",
        flags_raised_baseline(daemon, jobs[-1]),
        least=1,
    )


def run(bench: Bench) -> None:
    with bench.daemon() as daemon:
        devices = daemon.devices()
        bench.show("first quick, with an empty kernel cache", check(daemon)[1], "s")
        if devices[0]["type"] != "cpu":
            run_on_gpu(bench, daemon)
            return
        rounds = [check(daemon) for _ in range(bench.rounds)]
        bench.show(
            f"quick on {len(devices)} CPU devices, slowest",
            max(took for _, took in rounds),
            "s",
            most=10,
        )
        bench.show("failed", sum(job["verdict"] == "fail" for job, _ in rounds), most=0)
