"""Print the moves in a CPU-second of the `value-net` config, in whichever version runs this."""

import tempfile
import time

import plyground

KEYS = {"steps": 1_500_000, "evaluations": 0, "tensorboard": False, "device": "cpu"}

if __name__ == "__main__":
    marks: list[tuple[float, float]] = []
    with tempfile.TemporaryDirectory() as folder:
        plyground.train_model(
            "value-net",
            folder,
            overrides=KEYS,
            callback=lambda row: marks.append((row["steps"], time.process_time())),
        )
    (first, started), (last, ended) = marks[0], marks[-1]
    print((last - first) / (ended - started))
