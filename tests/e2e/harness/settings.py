"""Where things are, and the settings that keep every client on loopback."""

import os
import threading
from functools import cache
from pathlib import Path
from typing import Any

import boto3
from botocore.config import Config

Json = dict[str, Any]

ROOT = Path(__file__).resolve().parents[3]
TARGET = ROOT / os.environ.get("CARGO_TARGET_DIR", "target")
REGION = "us-east-1"

SAFE_SETTINGS = {
    "AWS_ACCESS_KEY_ID": "testing",
    "AWS_SECRET_ACCESS_KEY": "testing",
    "AWS_REGION": REGION,
    "AWS_DEFAULT_REGION": REGION,
    "AWS_EC2_METADATA_DISABLED": "true",
    "AWS_CONFIG_FILE": os.devnull,
    "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
    "BOTO_CONFIG": os.devnull,
}

_session_lock = threading.Lock()


def tool(venv: str, name: str) -> Path:
    """A program that `scripts/e2e` has installed."""
    return Path(os.environ["E2E_TOOLS"]) / venv / "bin" / name


def environment(folder: Path, **more: str) -> dict[str, str]:
    """All that a child process is given: it inherits only the PATH."""
    own = {"HOME": str(folder), "TMPDIR": str(folder), "STEPBACK_SANDBOX": str(folder / "sandbox")}
    return {"PATH": os.environ["PATH"], **own, **SAFE_SETTINGS, **more}


@cache
def _session() -> Any:
    for name in list(os.environ):
        if name.startswith(("AWS_", "STEPBACK_")) or name.lower().endswith("_proxy"):
            del os.environ[name]
    os.environ.update(SAFE_SETTINGS)
    return boto3.Session()


def client(service: str, url: str) -> Any:
    assert url.startswith("http://127.0.0.1:"), url
    with _session_lock:
        return _session().client(service, endpoint_url=url, config=Config(retries={"total_max_attempts": 1}))
