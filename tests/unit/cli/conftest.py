import gc
import os
import signal
import sys

import pytest

from tests.lab.reasons import assert_exit
from tfstage.cli.main import main


@pytest.fixture
def tfstage(tmp_path, monkeypatch, capfd):
    """Runs a command line in this process, in `tmp_path`, with no engine on PATH. Returns what it printed."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(os, "environ", {"PATH": str(tmp_path / "bin"), "HOME": str(tmp_path)})
    # What the entry point does to its own process must not happen to pytest's.
    monkeypatch.setattr(os, "_exit", sys.exit)
    monkeypatch.setattr(gc, "set_threshold", lambda *_: None)
    monkeypatch.setattr(signal, "signal", lambda *_: None)

    def run(*words, fails=None):
        monkeypatch.setattr(sys, "argv", ["tfstage", *words])
        with pytest.raises(SystemExit) as ended:
            main()
        output = "".join(capfd.readouterr())
        assert_exit(f"tfstage {' '.join(words)}: {output}", ended.value.code, output, fails=fails)
        return output

    return run
