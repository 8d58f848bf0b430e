"""The errors that the command line reports as one line."""


class UserError(ValueError):
    """Bad input or settings. The command line prints the message as one line and exits with status 2."""


class Preempted(SystemExit):
    """Training got SIGTERM, and has saved its state."""

    def __init__(self) -> None:
        super().__init__(143)
