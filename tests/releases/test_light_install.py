import tomllib
from pathlib import Path

ROOT = Path(__file__).parents[2]


def dependencies(folder):
    return set(tomllib.loads((folder / "pyproject.toml").read_text())["project"]["dependencies"])


def test_the_light_install_is_the_full_one_without_the_server():
    full, light = dependencies(ROOT), dependencies(ROOT / "light")
    assert light < full
    assert not [name for name in light if "django" in name]
