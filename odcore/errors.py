"""Failures that a user can act on. Their text is shown as it stands, without a traceback."""


class OdscreenError(Exception):
    """Something is wrong with the input or the set-up, and the message names it."""


class PhotographError(OdscreenError, ValueError):
    """One photograph cannot be read. The message becomes its row's reason."""
