"""Line-range edits, and git's rule for when two of them conflict."""

from coordsim.kernel.events import Value


class Edit(Value):
    """Replaces lines `start` to `end` of a file, counted from 0 with `end` left out. Equal ends insert."""

    file: str
    start: int
    end: int
    text: str = ""
    """Stands for the new lines when two changes may write the same. Empty means text of its own."""


Footprint = tuple[Edit, ...]


def conflict(ours: Edit, theirs: Edit) -> bool:
    """Whether git refuses to merge the two: their ranges overlap or abut, and the edits differ."""
    touch = ours.start <= theirs.end and theirs.start <= ours.end and ours.file == theirs.file
    return touch and not (ours.text and ours == theirs)
