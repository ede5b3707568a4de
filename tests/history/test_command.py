"""`coordsim profile`, and `--repo` elsewhere."""

import json

from typer.testing import CliRunner

from coordsim.cli import app


def coordsim(*arguments):
    result = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.stdout


def test_json_has_the_promised_keys(merged):
    found = json.loads(coordsim("profile", merged.path, "--json"))
    expected = {"changes": 8, "files_per_change_mean": 7 / 8, "merges_replayed": 3, "conflict_rate": 1 / 3}
    assert found.items() >= expected.items()


def test_the_text_says_what_was_replayed(merged):
    assert "33.3% of 3 conflict (git merge-tree)" in coordsim("profile", merged.path)
    assert "none replayed" in coordsim("profile", merged.path, "--merges=0")


def test_a_scenario_runs_alike_on_a_repository_and_on_its_saved_profile(merged, tmp_path):
    coordsim("profile", merged.path, "--out", tmp_path / "saved.json")
    direct, saved, default = (
        json.loads(coordsim("run", "demo", "--set=tasks.tasks=30", "--json", *repo))["metrics"]
        for repo in (["--repo", merged.path], ["--repo", tmp_path / "saved.json"], [])
    )
    assert direct == saved
    assert direct["conflicts"] > default["conflicts"]
