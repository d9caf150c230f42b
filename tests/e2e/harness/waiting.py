"""Waiting, with a deadline that only a hang reaches."""

import json
import time
from collections.abc import Callable
from typing import Any, TypeVar

from .settings import Json

T = TypeVar("T")

PATIENCE_SECONDS = 300


def eventually(what: str, look: Callable[[], T | None]) -> T:
    """The first true value that `look` gives."""
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not (found := look()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.5)
    return found


def ended(sfn: Any, arn: str) -> Json:
    """Waits for an execution to end, and describes it."""

    def look() -> Json | None:
        described: Json = sfn.describe_execution(executionArn=arn)
        return None if described["status"] == "RUNNING" else described

    return eventually(arn, look)


def await_stop_request(dynamodb: Any) -> None:
    """Waits until the ledger says that an open change is to stop."""

    def is_recorded() -> bool:
        bodies = (json.loads(item["body"]["S"]) for item in dynamodb.scan(TableName="stepback-ledger")["Items"])
        return any(isinstance(body, dict) and body.get("stop") and body.get("phase") == "running" for body in bodies)

    eventually("the request to stop", is_recorded)
