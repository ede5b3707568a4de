import json

import pytest

from coordsim.workloads.importers import load_tasks


@pytest.fixture
def load(tmp_path):
    """Save text, bytes or a JSON value as a file, and import it."""

    def load(content, name="tasks", **options):
        if not isinstance(content, str | bytes):
            content = json.dumps(content, indent=1, ensure_ascii=False)
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return load_tasks(tmp_path / name, **options)

    return load


@pytest.fixture
def waits():
    """From each task of a workload to what it waits for, as sorted text."""
    return lambda workload: {name: " ".join(sorted(task.depends_on)) for name, task in workload.tasks.items()}
