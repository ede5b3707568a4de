"""How often does real git agree with the simulator's merges?

Usage: python benchmarks/cross_check.py [REPO]

It uses the default profile, or that of a repository or a saved profile.
"""

import sys

from coordsim import RepoProfile, cross_check, load_profile

repo = load_profile(sys.argv[1]) if sys.argv[1:] else RepoProfile()
for integration in ("direct", "rebase-test-push", "serial-queue", "batch-queue"):
    result = cross_check("demo", integration=integration, agents=16, repo=repo, settings={"tasks.tasks": 600})
    print(f"{integration}: {result}")
