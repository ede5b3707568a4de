import pytest

from coordsim import files
from coordsim.errors import InputError


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_encodings_and_line_ends_do_not_matter(tmp_path, encoding):
    (tmp_path / "a.toml").write_bytes('name = "Zoë"\r\nagents = 4\r\n'.encode(encoding))
    (tmp_path / "a.json").write_bytes('{"name": "Zoë",\r\n"agents": 4}'.encode(encoding))
    expected = {"name": "Zoë", "agents": 4}
    assert files.read_toml(tmp_path / "a.toml") == files.read_json(tmp_path / "a.json") == expected


@pytest.mark.parametrize(
    ("read", "content", "message"),
    [
        (files.read_toml, b"a = 1\nb = 1,5\n", "not valid TOML.*line 2"),
        (files.read_toml, "a = 1\nb = 'é'".encode("cp1252"), "line 2: this is not UTF-8"),
        (files.read_toml, b"a = " + b"[" * 5000 + b"]" * 5000, "limit of 100 levels"),
        (files.read_toml, b"a" + b".a" * 50_000 + b" = 1", "limit of 100 levels"),
        (files.read_json, b'{\n"a": 1,,}', "line 2: not valid JSON"),
        (files.read_json, b"[" * 101 + b"]" * 101, "limit of 100 levels"),
        (files.read_json, b"[" * 200_000, "limit of 100 levels"),
        (files.read_json, b"1" * 5000, "not valid JSON"),
    ],
    ids=range(8),
)
def test_a_bad_file_is_named_with_the_cause(tmp_path, read, content, message):
    (tmp_path / "input").write_bytes(content)
    with pytest.raises(InputError, match=f"input.*{message}"):
        read(tmp_path / "input")


def test_missing_and_oversized_files_are_refused(tmp_path):
    with pytest.raises(InputError, match="No such file"):
        files.read_text(tmp_path / "big")
    with (tmp_path / "big").open("wb") as file:
        file.truncate((files.LARGEST_MB << 20) + 1)
    with pytest.raises(InputError, match="over the limit of 512 MB"):
        files.read_text(tmp_path / "big")
