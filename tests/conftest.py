import signal


def pytest_configure():
    # A shell's `&` leaves Ctrl-C ignored, in child processes too, and tests that press it would wait for ever.
    signal.signal(signal.SIGINT, signal.default_int_handler)
