"""The agents of a team, and what their calls cost."""

from pydantic import Field

from coordsim.errors import InputError
from coordsim.kernel import Value
from coordsim.services.tracker import Capabilities
from coordsim.settings import Distribution, Duration, Settings, assumed

MOST_AGENTS = 100_000


class Lane(Settings):
    """Agents that run in one kind of environment. Capabilities belong to the lane, not to an agent's name."""

    agents: int | None = Field(default=None, ge=1, le=MOST_AGENTS)
    """Lanes that state no number share the agents that are left."""
    speed: float = Field(default=1, ge=0.001, le=1000)
    capabilities: tuple[str, ...] | None = None
    """None stands for all."""


class Member(Value):
    """One agent of the roster."""

    name: str
    lane: str = ""
    speed: float = 1
    capabilities: Capabilities = None


class TeamSettings(Settings):
    """Who the agents are, and what coordination costs them."""

    call: Distribution = assumed(
        "lognormal(8s, 0.5)",
        "A model's turn that makes one coordination call.",
        ("lognormal(3s, 0.5)", "lognormal(30s, 0.5)"),
    )
    program_call: Distribution = assumed("0.5s", "A call by a plain program, such as a merge queue.", ("0.1s", "3s"))
    poll: Duration = assumed("1m", "How often an idle agent looks for a ready task.", ("15s", "5m"))
    tokens_per_call: int = assumed(5000, "Tokens for one call, cache reads left out.", (1000, 20000), ge=0)
    tokens_per_second: float = assumed(240, "Tokens for a second of work, cache reads left out.", (100, 500), ge=0)
    lanes: dict[str, Lane] = Field(default_factory=dict)

    def roster(self, agents: int) -> list[Member]:
        """The agents, lane by lane."""
        lanes = self.lanes or {"agent": Lane()}
        open_lanes = [name for name, lane in lanes.items() if lane.agents is None]
        left = agents - sum(lane.agents or 0 for lane in lanes.values())
        if left < len(open_lanes) or (left and not open_lanes):
            need = f"{'at least' if open_lanes else 'exactly'} {agents - left + len(open_lanes)}"
            raise InputError(f"team.lanes: the lanes need {need} agents, but there are {agents}")
        members = []
        for name, lane in lanes.items():
            count = lane.agents or len(range(open_lanes.index(name), left, len(open_lanes)))
            capabilities = None if lane.capabilities is None else frozenset(lane.capabilities)
            members += [Member(f"{name}-{n}", name, lane.speed, capabilities) for n in range(1, count + 1)]
        return members
