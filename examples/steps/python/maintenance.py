"""A step and its undo in one Lambda function. It raises a maintenance flag in Parameter Store, and takes it down.

    workflow: call
    function: maintenance
    input: { flag: /shop/maintenance }
    undo: { function: maintenance }

Its handler is `maintenance.handler`. Its role needs ssm:GetParameter, ssm:PutParameter and ssm:DeleteParameter.
"""

from typing import Any

from botocore.session import get_session

ssm = get_session().create_client("ssm")


def holder_of(flag: str) -> str | None:
    try:
        return str(ssm.get_parameter(Name=flag)["Parameter"]["Value"])
    except ssm.exceptions.ParameterNotFound:
        return None


def handler(event: dict[str, Any], _context: object) -> dict[str, str]:
    # The flag says who raised it. So a retry finds its own work, and the undo does not need the step's reply.
    flag, mark = event["input"]["flag"], f"{event['change']}/{event['step']}"
    is_ours = holder_of(flag) == mark
    if event["action"] == "do" and not is_ours:
        # Without `Overwrite`, this fails if somebody else has raised the flag.
        ssm.put_parameter(Name=flag, Value=mark, Type="String")
    elif event["action"] == "undo" and is_ours:
        ssm.delete_parameter(Name=flag)
    return {"flag": flag}
