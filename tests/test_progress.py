import io
import sys

import pytest

from ridgeformula import PrK, compare


class Terminal(io.StringIO):
    def isatty(self):
        return True


@pytest.mark.parametrize(
    ("stream", "patience", "progress", "shown"),
    [
        (Terminal, -1, None, True),
        (Terminal, 1e9, None, False),
        (Terminal, -1, False, False),
        (io.StringIO, -1, None, False),
        (io.StringIO, 1e9, True, True),
    ],
)
def test_a_bar_appears_on_long_work_in_a_terminal(
    model, monkeypatch, stream, patience, progress, shown
):
    monkeypatch.setattr("ridgeformula.progress.PATIENCE", patience)
    monkeypatch.setattr(sys, "stderr", stream())
    compare(model, ["prk"], n_draws=2, progress=progress)
    assert ("Draws" in sys.stderr.getvalue()) == shown
    assert "Bootstrap" not in sys.stderr.getvalue()


def test_an_interrupt_leaves_the_model_usable(model, pollution):
    def interrupt(ks):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        model.fit(PrK(statistic=interrupt))
    assert model.fit().k == type(model).from_formula("mort ~ .", pollution).fit().k
