import os

import pytest

from runners.engine.disk import CACHES, MARKER, trim


@pytest.fixture
def root(tmp_path):
    return tmp_path / "installed"


def fill(folder, size, used):
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "content").write_bytes(bytes(size))
    (folder / MARKER).touch()
    os.utime(folder / MARKER, (used, used))
    return folder


def test_the_cap_spans_zones_and_an_emptied_zone_goes(root):
    fill(root / "pull" / "a", 100, used=1)
    newer = fill(root / "main" / "b", 100, used=2)
    trim(root, 150, keep=[])
    assert list(root.glob("*/*")) == [newer]
    assert not (root / "pull").exists()


def test_an_installation_that_grew_in_use_is_weighed_again(root):
    folder = fill(root / "main" / "a", 100, used=1)
    trim(root, 150, keep=[])
    assert folder.exists()
    fill(folder, 200, used=2)
    trim(root, 150, keep=[])
    assert not folder.exists()


def test_a_swollen_cache_goes_before_any_installation(root):
    old = fill(root / "main" / "a", 100, used=1)
    fill(root / "main" / CACHES, 900, used=2)
    trim(root, 950, keep=[])
    assert list(root.glob("*/*")) == [old]


def test_unfinished_installations_go_even_if_read_only(root):
    locked = root / "main" / "half" / "locked"
    locked.mkdir(parents=True)
    (locked / "file").touch()
    locked.chmod(0o500)
    trim(root, 1e9, keep=[])
    assert not (root / "main").exists()


def test_links_in_a_zone_are_never_followed(root, tmp_path):
    outside = fill(tmp_path / "outside", 100, used=1)
    (fill(root / "pull" / "a", 100, used=1) / "link").symlink_to(outside)
    (root / "pull" / "b").symlink_to(outside)
    trim(root, 0, keep=[])
    assert not (root / "pull").exists()
    assert {path.name for path in outside.iterdir()} == {"content", MARKER}
