"""Where in a repository tasks make their edits."""

from collections.abc import Sequence

from coordsim.kernel.durations import generator
from coordsim.settings import Settings, assumed, measured
from coordsim.workloads.edits import Edit, Footprint
from coordsim.workloads.tasks import Task


class RepoProfile(Settings):
    """How the changes to a repository are spread over its files and lines."""

    files: int = measured(1000, "Files that changes touch.", "four public histories", ge=1)
    lines: int = assumed(300, "Lines in a file.", ge=10)

    def footprints(self, tasks: Sequence[Task], seed: int) -> list[Footprint]:
        """The edits of each task. They depend on the tasks and the seed alone."""
        stream = generator(seed, "footprints")
        drawn = []
        for task in tasks:
            files = task.files or dict.fromkeys(f"file-{n}" for n in stream.integers(self.files, size=3))
            starts = stream.integers(self.lines, size=len(files)).tolist()
            drawn.append(tuple(Edit(file, at, at + 10) for file, at in zip(files, starts, strict=True)))
        return drawn
