"""The readings that nvidia-smi shows only in its reports, whose wording varies with the driver."""

import re
import subprocess

from .bench import Bench
from .daemon import Json

FLAGS = {"Yes": 1, "No": 0, "Enabled": 1, "Disabled": 0}
WORDS = FLAGS | {"Not Started": 1, "In Progress": 2, "Completed": 3, "Success": 0}
LINES = r"^\s*(?:{})\s*: *(.*?)\s*$"

# A reading is the sum of what its pattern finds in the output of these arguments.
SUMS = {
    "banks_short_of_spare_rows": ("-q", r"^\s*(?:Low|None)\s*: *(\d+) bank"),
    "sram_threshold_exceeded": ("-q", LINES.format("SRAM Threshold Exceeded")),
    "repair_pending": ("-q", LINES.format("(?:Channel|TPC) Repair Pending")),
    "ecc_enabled": ("-q", r"^\s*E(?:CC|cc) Mode\n\s*Current\s*: *(.*?)\s*$"),
    "pcie_replays": ("-q", LINES.format("Replays Since Reset")),
    "fabric_state": ("-q", r"^\s*Fabric\n\s*State\s*: *(.*?)\s*$"),
    "fabric_status": ("-q", r"^\s*Fabric\n.*\n\s*Status\s*: *(.*?)\s*$"),
    "peer_link_crc_errors": ("nvlink -e", r"(?:CRC|Symbol) Errors: *(\d+)"),
    "peer_link_replays": ("nvlink -e", r"Replay Errors: *(\d+)"),
    "peer_link_recoveries": ("nvlink -e", r"Recovery Errors: *(\d+)"),
}
LABELS = {"part_number": "Board Part Number", "module_id": "Module I[Dd]"}
NOT_SHOWN = "partitions, nvlinks_to_switch, fabric_health_mask, and the last links with errors"

# nvidia-smi gives a link's rate before or after its line coding, by generation.
LINK_RATE_TOLERANCE = 0.07


def report(device: Json, arguments: str) -> str:
    command = ["nvidia-smi", *arguments.split(), "-i", device["id"]]
    return subprocess.run(command, capture_output=True, text=True, timeout=60).stdout


def total(pattern: str, text: str) -> float | None:
    found = re.findall(pattern, text, re.M)
    numbers = [int(each) if each.isdigit() else WORDS.get(each) for each in found]
    known = [number for number in numbers if number is not None]
    return sum(known) if known else None


def shown(reports: dict[str, str]) -> dict[str, float | None]:
    values = {name: total(pattern, reports[source]) for name, (source, pattern) in SUMS.items()}
    rates = [float(rate) * 1e9 for rate in re.findall(r"([\d.]+) GB/s", reports["nvlink -s"])]
    action = re.search(LINES.format("GPU Recovery Action"), reports["-q"], re.M)
    return values | {
        "nvlinks_active": len(rates),
        "peer_link_bytes_per_second": min(rates, default=None),
        "needs_peer_drain": "P2P" in action[1] if action and action[1] != "N/A" else None,
    }


def compare_reports(bench: Bench, device: Json) -> None:
    reports = {source: report(device, source) for source in ("-q", "nvlink -s", "nvlink -e")}
    compared = differing = 0
    for name, theirs in shown(reports).items():
        ours = device["sensors"].get(name)
        if theirs is None:
            bench.skip(name, f"nvidia-smi shows no value; ours is {ours}")
            continue
        tolerance = LINK_RATE_TOLERANCE * theirs if name == "peer_link_bytes_per_second" else 0
        compared += 1
        differing += ours is None or abs(ours - theirs) > tolerance
        print(f"  {name} is {ours}, and in nvidia-smi {theirs}")
    for name, label in LABELS.items():
        if found := re.search(LINES.format(label), reports["-q"], re.M):
            compared += 1
            differing += found[1] != ("N/A" if device[name] is None else str(device[name]))
            print(f"  {name} is {device[name]}, and in nvidia-smi {found[1]}")
    bench.skip("other readings", f"nvidia-smi has no number for {NOT_SHOWN}")
    bench.show("readings compared with nvidia-smi's reports", compared, least=1)
    bench.show("those unlike nvidia-smi's", differing, most=0)
