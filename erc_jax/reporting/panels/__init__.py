"""The sections of the report. Each is a function of a run that returns a `Panel`, or None if it does not apply."""
