"""Times profiling against the git commands alone, and the drawing of footprints.

Usage: python benchmarks/profiling.py [REPO...]

With no repository, it builds a linear history of 20,000 commits. Times are CPU seconds, git's included.
"""

import resource
import subprocess
import sys
from pathlib import Path

from coordsim.workloads.footprints import RepoProfile
from coordsim.workloads.history.changes import DIFF, MOST_COMMITS, divergent_merges, mainline
from coordsim.workloads.history.git import reading, scratch
from coordsim.workloads.history.profiling import profile
from coordsim.workloads.tasks import Task

COMMITS = 20_000


def seconds(action):
    def used():
        return sum(sum(resource.getrusage(who)[:2]) for who in (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))

    before = used()
    action()
    return used() - before


def build_history(git):
    model = RepoProfile(files_per_change=2, lines=100)
    files, stream = {}, []
    for number, edits in enumerate(model.footprints([Task("")] * COMMITS, seed=0)):
        stream.append(f"commit refs/heads/main\ncommitter a <a@example.com> {number} +0000\ndata 0\n")
        for edit in edits:
            lines = files.setdefault(edit.file, [f"line {line}\n" for line in range(model.lines)])
            lines[edit.start] = f"commit {number} line {edit.start}\n"
        for path in dict.fromkeys(edit.file for edit in edits):
            text = "".join(files[path])
            stream.append(f"M 644 inline src/{path[-1]}/{path}\ndata {len(text)}\n{text}")
    git.run("fast-import", feed="".join(stream).encode())
    git.run("symbolic-ref", "HEAD", "refs/heads/main")


def git_alone(repo, changes):
    """The time of the commands that profiling runs, with their output thrown away."""
    with reading(repo) as (git, head):
        commits = "".join(f"{commit}\n" for commit in mainline(git, head, changes))
        merges = "".join(f"{ours} {theirs}\n" for ours, theirs in divergent_merges(git, head)[:600])
        git.detach()
        commands = [
            (["rev-list", "--first-parent", "--parents", f"--max-count={changes}", head], ""),
            (["rev-list", "--date-order", "--parents", f"--max-count={MOST_COMMITS}", head], ""),
            (DIFF, commits),
            (["merge-tree", "--stdin", "--allow-unrelated-histories"], merges),
        ]
        return sum(seconds(lambda c=command, f=feed: git.run(*c, feed=f.encode())) for command, feed in commands)


def compare(name, repo):
    for changes in (2000, COMMITS):
        alone = git_alone(repo, changes)
        function = seconds(lambda n=changes: profile(repo, changes=n))
        command = [Path(sys.executable).with_name("coordsim"), "profile", repo, f"--changes={changes}"]
        whole = seconds(lambda c=command: subprocess.run(c, check=True, stdout=subprocess.DEVNULL))
        print(
            f"{name}, up to {changes:,} changes: git {alone:.2f} s, profile() {function:.2f} s "
            f"({function / alone:.1f}x), coordsim profile {whole:.2f} s ({whole / alone:.1f}x)"
        )


def main():
    model = RepoProfile()
    model.footprints([Task("")], seed=0)
    for count, repeats in ((3, 1000), (10_000, 10), (100_000, 1)):
        spent = seconds(lambda n=count, r=repeats: [model.footprints([Task("")] * n, s) for s in range(r)])
        print(f"footprints of {count:,} tasks: {spent / repeats * 1000:.2f} ms")
    for repo in map(Path, sys.argv[1:]):
        compare(repo.name, repo)
    if not sys.argv[1:]:
        with scratch() as git:
            build_history(git)
            compare("generated", git.folder)


if __name__ == "__main__":
    main()
