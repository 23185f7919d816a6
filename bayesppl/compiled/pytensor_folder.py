"""PyTensor cannot be imported without a folder to write in, by default one in the user's home."""

import atexit
import os
import shutil
import sys
from pathlib import Path
from tempfile import TemporaryFile, mkdtemp


def ensure_pytensor_can_start() -> None:
    """Give PyTensor a temporary folder if the user has chosen none and its own is unwritable."""
    flags, home = os.environ.get("PYTENSOR_FLAGS", ""), Path(os.path.expanduser("~"))
    is_configured = "PYTENSORRC" in os.environ or os.path.exists(home / ".pytensorrc")
    if "pytensor" in sys.modules or "compiledir" in flags or is_configured or os.name == "nt":
        return
    usual = home / ".pytensor"
    try:
        with TemporaryFile(dir=usual if usual.exists() else home, buffering=0) as probe:
            probe.write(b"room")
    except OSError:
        folder, owner = mkdtemp(prefix="pytensor-"), os.getpid()
        atexit.register(lambda: os.getpid() == owner and shutil.rmtree(folder, ignore_errors=True))
        os.environ["PYTENSOR_FLAGS"] = f"base_compiledir={folder},{flags}"
