"""The exception for errors that the user can fix."""


class KinesphereError(Exception):
    """Invalid input, options or environment. The message is one line that names the cause and the fix."""
