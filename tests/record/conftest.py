import pytest
from record.flights import recorded

HOSTILE = "<img src=x onerror=alert(1)>"


@pytest.fixture(scope="session")
def dodge(tmp_path_factory):
    """A throw that is dodged, a camera that fails, and a mark. Its file, and how it went."""
    file = tmp_path_factory.mktemp("dodge") / "dodge.mcap"
    with recorded(file, "record.before_s=0.3", "record.after_s=0.1", mark_channel=8) as sortie:
        sortie.fly(6)
        sortie.fly(0.8, HOSTILE, eyes=())
        sortie.fly(0.3)
        sortie.world.autopilot.switches_us[8] = 2000
        sortie.fly(0.7)
    return file, sortie


@pytest.fixture
def short_parts(tmp_path, monkeypatch):
    """Parts of a quarter of a second, in the recorder's process."""
    (tmp_path / "sitecustomize.py").write_text("import jink.runtime.record.writer as j\nj.PART_S = 0.25")
    monkeypatch.syspath_prepend(str(tmp_path))
