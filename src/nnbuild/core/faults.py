"""What is said of a fault of nnbuild's own, which must never be taken for a verdict."""

import tempfile
import traceback
from contextlib import suppress

from nnbuild.core.errors import brief


def saved_fault(error: Exception) -> str:
    """One line, which says where the traceback now is."""
    where = "its traceback could not be saved"
    with (
        suppress(OSError),
        tempfile.NamedTemporaryFile(prefix="nnbuild-fault-", suffix=".txt", delete=False) as file,
    ):
        file.write("".join(traceback.format_exception(error)).encode(errors="replace"))
        file.flush()
        where = f"please report it, with the traceback in {file.name}"
    cause = brief(f"{type(error).__name__}: {error}", 120)
    return f"this is a fault in nnbuild, and says nothing of your network ({cause}); {where}"
