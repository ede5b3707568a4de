"""Small scenarios that the tests of studies share."""

SMALL = {"tasks": {"shape": "layered", "tasks": 12, "width": 4}, "agents": 3, "protocol": "safe"}


def independent(tasks, duration="10m", **keys):
    """Tasks of one length that never touch the same file."""
    listed = [{"id": f"t{n}", "duration": duration, "files": [f"f{n}"]} for n in range(tasks)]
    return {"task": listed, "faults": {"flaky_ci": 0}, **keys}


def means(study, metric=None):
    return {(row.label, row.agents): row.mean for row in study.rows_of(metric)}


POLICY = """
from coordsim import ClaimPolicy, work

PAUSE = "{pause}"


class Slow(ClaimPolicy):
    async def claim(self, agent, task):
        await work(PAUSE)
        return await agent.tracker.claim(task, agent.name)
"""
