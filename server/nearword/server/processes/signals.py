"""Which signals make a server drain and stop."""

import signal


def stopping() -> list[signal.Signals]:
    """A closed terminal stops it too, unless it runs under nohup."""
    is_nohup = signal.getsignal(signal.SIGHUP) == signal.SIG_IGN
    return [signal.SIGTERM, signal.SIGINT, *([] if is_nohup else [signal.SIGHUP])]
