"""The deferral of interrupts, and the translation of termination signals."""

import signal
import sys

import pytest

from drop7.runtime.signals import defer_interrupts, exit_on_interrupt, interrupt_on_termination

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="Windows has no SIGHUP")


@pytest.fixture(autouse=True)
def default_handlers():
    handlers = {number: signal.signal(number, signal.SIG_DFL) for number in (signal.SIGTERM, signal.SIGHUP)}
    yield
    for number, handler in handlers.items():
        signal.signal(number, handler)


@pytest.mark.parametrize(("name", "expected_error"), [("SIGINT", KeyboardInterrupt), ("SIGTERM", SystemExit)])
def test_interrupt_is_delivered_after_nested_critical_sections(name, expected_error):
    steps = []
    with pytest.raises(expected_error), interrupt_on_termination():
        with defer_interrupts():
            with defer_interrupts():
                signal.raise_signal(getattr(signal, name))
            steps.append("critical")
        steps.append("after")
    assert steps == ["critical"]


def test_repeated_termination_signal_does_not_interrupt_cleanup():
    steps = []
    with pytest.raises(SystemExit) as raised, interrupt_on_termination():
        try:
            signal.raise_signal(signal.SIGHUP)
        except KeyboardInterrupt:
            signal.raise_signal(signal.SIGHUP)
            steps.append("cleanup")
    assert (steps, raised.value.code) == (["cleanup"], 129)


def test_ignored_signal_stays_ignored():
    signal.signal(signal.SIGHUP, signal.SIG_IGN)  # as under nohup
    with interrupt_on_termination(), defer_interrupts(), exit_on_interrupt():
        assert signal.getsignal(signal.SIGHUP) == signal.SIG_IGN
        assert signal.getsignal(signal.SIGINT) == signal.SIG_DFL
    assert signal.getsignal(signal.SIGINT) is signal.default_int_handler
    assert signal.getsignal(signal.SIGTERM) == signal.SIG_DFL
