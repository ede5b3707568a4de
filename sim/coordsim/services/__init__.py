"""The shared state of a team, and the values and events that its operations deal in."""

from coordsim.services.changes import (
    Broke,
    Change,
    Clashed,
    Landed,
    MergedNothing,
    MergeRefused,
    Outcome,
    Overwritten,
    Started,
    Submitted,
)
from coordsim.services.ci import CI, Build, BuildEnded, BuildStarted
from coordsim.services.mail import Mail
from coordsim.services.repository import Repository
from coordsim.services.tracker import CLOSED, Capabilities, Claim, Closed, Filed, Granted, Revoked, Tracker

__all__ = [
    "CI",
    "CLOSED",
    "Broke",
    "Build",
    "BuildEnded",
    "BuildStarted",
    "Capabilities",
    "Change",
    "Claim",
    "Clashed",
    "Closed",
    "Filed",
    "Granted",
    "Landed",
    "Mail",
    "MergeRefused",
    "MergedNothing",
    "Outcome",
    "Overwritten",
    "Repository",
    "Revoked",
    "Started",
    "Submitted",
    "Tracker",
]
