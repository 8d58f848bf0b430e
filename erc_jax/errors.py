"""The error that stands for a mistake the user can mend."""


class UserError(ValueError):
    """Bad input or settings. The command line prints the message as one line and exits with status 2."""
