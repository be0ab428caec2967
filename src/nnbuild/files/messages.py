"""What is said about a file without refusing it."""

import logging

from nnbuild.core.errors import printable


def warn(message: str) -> None:
    logging.getLogger("nnbuild").warning("warning: %s", printable(message))
