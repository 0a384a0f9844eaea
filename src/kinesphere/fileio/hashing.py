"""Content hashes of files and JSON values."""

import hashlib
import json
from pathlib import Path


def compute_sha256(path: Path) -> str:
    """Return the hexadecimal SHA-256 of a file, in constant memory."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def compute_json_sha256(value: object) -> str:
    """Return the hexadecimal SHA-256 of a JSON value. The order of object keys does not affect it."""
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()
