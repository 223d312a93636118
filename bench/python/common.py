"""What the cases of every Python peer share."""
import time
from pathlib import Path

SOURCE = (Path(__file__).parent.parent / "kernels.cu").read_text()


class Clock:
    """Times a `with` block, from an idle device. The worker answers with the latest `Clock.seconds`."""

    seconds = None

    def __init__(self, synchronize):
        self.synchronize = synchronize

    def __enter__(self):
        self.synchronize()
        self.started = time.perf_counter()

    def __exit__(self, *_):
        Clock.seconds = time.perf_counter() - self.started
        self.synchronize()


def expect(actual, wanted, within=0):
    if not abs(float(actual) - float(wanted)) <= within:
        raise ValueError(f"wrong result: {actual} instead of {wanted}")
