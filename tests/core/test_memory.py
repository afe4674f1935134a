"""Only what cannot fit is refused."""

import pytest

from ridgeformula import RidgeError
from ridgeformula.core import memory
from ridgeformula.core.rows import require_room

MB = 10**6


def test_a_wide_fit_needs_little_more_than_its_rows(monkeypatch):
    monkeypatch.setattr(memory, "_available", lambda: 500 * MB)
    require_room(300, 60_002)  # 144 MB of rows
    monkeypatch.setattr(memory, "_available", lambda: 200 * MB)
    with pytest.raises(RidgeError, match="GB of memory"):
        require_room(300, 60_002)


@pytest.mark.parametrize(("own", "cache"), [("anon", "file"), ("total_rss", "total_cache")])
def test_a_containers_file_cache_is_free_and_its_processes_are_not(
    own, cache, monkeypatch, tmp_path
):
    monkeypatch.setattr(memory, "_LIMIT_FILES", [tmp_path / "limit"])
    (tmp_path / "limit").write_text(f"{300 * MB}\n")
    for used, fits in ((100, True), (200, False)):
        (tmp_path / "memory.stat").write_text(f"{own} {used * MB}\n{cache} {(300 - used) * MB}\n")
        assert memory.has_memory(150 * MB / 8) is fits
