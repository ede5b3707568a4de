import os
import subprocess

import pytest


class Repo:
    """A real repository, built commit by commit."""

    def __init__(self, path, *init_options):
        self.path = path
        path.mkdir()
        self.git("init", "--initial-branch=main", *init_options)

    def git(self, *arguments, check=True):
        environment = {"PATH": os.environ["PATH"], "GIT_CONFIG_NOSYSTEM": "1"}
        identity = ["-c", "user.name=test", "-c", "user.email=test@example.com"]
        command = ["git", "-C", self.path, *identity, *arguments]
        return subprocess.run(command, env=environment, capture_output=True, text=True, check=check)

    def commit(self, files):
        """Write each file's lines or bytes, or delete it for None."""
        for name, content in files.items():
            file = self.path / name
            file.parent.mkdir(parents=True, exist_ok=True)
            if content is None:
                file.unlink()
            else:
                text = content if isinstance(content, bytes) else "".join(f"{x}\n" for x in content).encode()
                file.write_bytes(text)
        self.git("add", "--all")
        self.git("commit", "--allow-empty", "--message=change")

    def edit(self, name, line, text):
        lines = (self.path / name).read_text().splitlines()
        lines[line] = text
        self.commit({name: lines})

    def merge(self, branch, ours, theirs):
        """Edit one line of `code` on each side, and merge. A conflict is settled for our side."""
        self.git("switch", "--create", branch)
        self.edit("code", theirs, f"theirs on {branch}")
        self.git("switch", "main")
        if ours is not None:
            self.edit("code", ours, f"ours on {branch}")
        self.git("merge", "--no-ff", "--strategy-option=ours", "--message=merge", branch)


@pytest.fixture
def new_repo(tmp_path):
    return lambda name="project", *options: Repo(tmp_path / name, *options)


@pytest.fixture
def repo(new_repo):
    return new_repo()


@pytest.fixture
def merged(repo):
    """Four merges: one whose sides did not diverge, two clean, and one with a conflict."""
    repo.commit({"code": range(40)})
    for number, (ours, theirs) in enumerate([(None, 3), (5, 30), (10, 11), (20, 35)]):
        repo.merge(f"branch-{number}", ours, theirs)
    return repo
