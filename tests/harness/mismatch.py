"""What the tests of ranks that are out of step share."""

from .sandbox import WORKERS


def place_of(script, comment):
    """Returns a pattern for "script:line", of the line that ends in this comment."""
    lines = (WORKERS / script).read_text().splitlines()
    number, = (number for number, line in enumerate(lines, 1) if line.endswith(f"# {comment}"))
    return rf"{script}:{number}\b"


def warnings_of(launcher):
    return [message for message in launcher.messages if "warning:" in message]
