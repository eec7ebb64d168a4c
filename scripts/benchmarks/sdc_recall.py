"""How many planted defects one sweep of the screen, as in `quick`, finds and places on device 0."""

import math

from .bench import Bench
from .planted import draw, planted_trial

DEFECTS_PER_ROUND = 1100
TRIGGERS = ("bits", "bits", "bits", "band", "chance")
TRIGGER_BITS = (0, 4, 8, 12, 16)


def run(bench: Bench) -> None:
    with planted_trial(bench) as trial:
        if not trial:
            return
        dice, families = trial.dice, draw.by_family(trial.operations.values())
        defects = [
            draw.draw_defect(
                dice, dice.choice(operations), dice.choice(TRIGGERS), TRIGGER_BITS[turn % 5]
            )
            for turn in range(5 * math.ceil(DEFECTS_PER_ROUND / len(families) / 5) * bench.rounds)
            for operations in families.values()
        ]
        jobs = math.ceil(len(defects) / trial.batch_size)
        dice.shuffle(defects)
        for batch in (defects[first::jobs] for first in range(jobs)):
            trial.give_units(batch)
            for defect, outcome in zip(batch, trial.screen(batch)):
                trial.note(defect, outcome)

        for keys, least in (((), 98), (("family",), 90), (("trigger", "bits"), None)):
            for name, recall in trial.recall_by(*keys):
                bench.show(f"placed: {name}", recall, "%", least=least)
        trial.report(bench, "sdc_recall")
