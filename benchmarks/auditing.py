"""Time `audit` against `json.loads` on the same lines, and see what its memory grows with.

python benchmarks/auditing.py [LINES]
"""

import json
import random
import sys
import time
import tracemalloc
from collections import deque
from itertools import count, islice
from pathlib import Path
from tempfile import TemporaryDirectory

from coordsim import audit


def receipts(name, receiver, source, scope, reviews):
    def line(state, actor, **keys):
        return {"request": name, "state": state, "actor": actor, **keys}

    yield line("REQUESTED", "triage", receiver=receiver, scope=scope, source_revision=source, requires=["edit"])
    yield line("ACKNOWLEDGED", receiver, capabilities=["read", "edit", "merge"])
    for review in range(reviews):
        yield line("WORKING", receiver)
        yield line("DONE", receiver, revision=f"{name}.{review}")
    yield line("VERIFIED", "review", revision=f"{name}.{reviews - 1}", evidence=[f"ci run {name}"])


def log(open_at_once, reviews=1, shared=False):
    """Endless interleaved requests, each with its own scope unless they are `shared`."""
    rng, running, head = random.Random(0), [], "c0"
    for number in count():
        if number % 20 == 0:
            head = f"c{number}"
            yield {"head": head}
        scope = ["src" if shared else f"src/package{number % 97}/module{number}.py"]
        running.append(receipts(f"r{number}", f"agent{number % 64}", head, scope, reviews))
        yield next(running[-1])
        while len(running) >= open_at_once:
            index = rng.randrange(len(running))
            if line := next(running[index], None):
                yield line
            else:
                running[index] = running[-1]
                running.pop()


def save(path, lines, size):
    with path.open("w") as file:
        file.writelines(json.dumps(line) + "\n" for line in islice(lines, size))


def seconds(job, *arguments):
    start = time.process_time()
    result = job(*arguments)
    return time.process_time() - start, result


def main(size):
    with TemporaryDirectory() as folder:
        path = Path(folder, "log.jsonl")
        for name, lines in {
            "100 open at once": log(100),
            "100,000 open at once": log(100_000),
            "every scope overlaps": log(1000, shared=True),
        }.items():
            save(path, lines, size)
            peer, _ = seconds(deque, map(json.loads, path.read_text().splitlines()), 0)
            ours, result = seconds(audit, path)
            print(f"{name}: audit {ours:.2f} s, json.loads {peer:.2f} s, ratio {ours / peer:.1f}")
            print(f"  {result.summary()}")
            del result
        for lines, reviews in (size // 50, 9), (size // 5, 9), (size // 5, 104):
            save(path, log(10, reviews), lines)
            tracemalloc.start()
            requests = len(audit(path).requests)
            peak = tracemalloc.get_traced_memory()[1]
            print(f"{lines:,} lines, {requests:,} requests: peak {peak / 1e6:.1f} MB")
            tracemalloc.stop()


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 1_000_000)
