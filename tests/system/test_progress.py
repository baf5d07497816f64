import logging
import time

from wavenet.system.console import explained_if_slow


def test_only_a_slow_wait_is_explained(monkeypatch, caplog):
    caplog.set_level(logging.INFO)
    with explained_if_slow("blinking"):
        pass
    monkeypatch.setattr("wavenet.system.console._FIRST_NOTICE_SECONDS", 0.01)
    with explained_if_slow("building the graph"):
        deadline = time.monotonic() + 30
        while not caplog.messages and time.monotonic() < deadline:
            time.sleep(0.01)
    assert caplog.messages == ["Building the graph..."]
