"""What a synthetic clip costs to decode, beside real footage of the same size and length.

python -m benchmarks.synthetic_media VIDEO...
"""

import argparse
import io
import time
from pathlib import Path

import av
import numpy as np

from runners.serving.media import Clips


def decode(clip: bytes) -> tuple[float, int]:
    """The CPU seconds of one decoding thread, and the number of frames."""
    with av.open(io.BytesIO(clip), "r") as container:
        container.streams.video[0].thread_count = 1
        start = time.process_time()
        frames = sum(1 for _ in container.decode(video=0))
        return time.process_time() - start, frames


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("videos", nargs="+", type=Path, metavar="VIDEO")
    for path in parser.parse_args().videos:
        with av.open(str(path), "r") as container:
            stream = container.streams.video[0]
            size, rate = (stream.width, stream.height), float(stream.average_rate or 25)
        real, frames = min(decode(path.read_bytes()) for _ in range(5))
        clip = Clips(size, frames, frames / rate, seed=0).make(np.random.default_rng(0))
        ours, _ = min(decode(clip) for _ in range(5))
        print(
            f"{path.name} ({size[0]}x{size[1]}): {1000 * real / frames:.2f} ms a frame, "
            f"synthetic {1000 * ours / frames:.2f} ms ({ours / real:.2f}×)"
        )


if __name__ == "__main__":
    main()
