"""Reasons that several systems share for not keeping an invariant."""

TRUSTS_DONE = {
    "done-is-on-main": "no build stands between an agent's word that a task is done and the record of it",
    "dependencies-first": "a task that is falsely called done unblocks its dependents",
}
UNTESTED = TRUSTS_DONE | {"main-stays-green": "nothing tests two changes together before they land"}
OVERWRITES = UNTESTED | {
    "landed-work-kept": "in one workspace, the later of two edits to the same lines wins",
    "all-work-finishes": "a task that is overwritten or only called done may stay marked as completed",
}
REDOES = {"lands-once": "a task that has landed is done again if its agent crashes before recording that"}
LOSES_FALSE_DONE = {"all-work-finishes": "a task that is falsely called done is never opened again"}
NEVER_EXPIRES = {"all-work-finishes": "a claim never expires, so a task is lost with the agent who holds it"}
UNFENCED = {
    "superseded-write-refused": "the change of an agent whose lease has expired is still merged",
    "lands-once": "the old and the new holder of an expired lease may both land the task",
}
TWO_NAMES = {
    "one-owner": "two names for one task are both granted",
    "superseded-write-refused": "a merge does not look at claims",
    "lands-once": "two agents who gave one task two names may both land it",
}
