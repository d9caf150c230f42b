"""Reads an installation's stacks, and makes functions that are not the installation's."""

import io
import zipfile
from typing import Any

from .settings import Json


def stack(cloudformation: Any, name: str) -> Json:
    return dict(cloudformation.describe_stacks(StackName=name)["Stacks"][0])


def parameters(cloudformation: Any, name: str) -> dict[str, str]:
    return {one["ParameterKey"]: one["ParameterValue"] for one in stack(cloudformation, name)["Parameters"]}


def resources(cloudformation: Any, name: str) -> list[Json]:
    """Those of the stack and of its parts, each with the id of its own stack."""
    stack_id = stack(cloudformation, name)["StackId"]
    pages = cloudformation.get_paginator("list_stack_resources").paginate(StackName=stack_id)
    own = [{**one, "StackId": stack_id} for one in pages.search("StackResourceSummaries")]
    parts = [one["PhysicalResourceId"] for one in own if one["ResourceType"] == "AWS::CloudFormation::Stack"]
    return own + [one for part in parts for one in resources(cloudformation, part)]


def failing_zip() -> bytes:
    """The code of a function that fails every call."""
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        archive.writestr("bootstrap", "#!/bin/sh\nexit 1\n")
    return buffer.getvalue()


def create_idle_function(aws_lambda: Any, name: str) -> str:
    """Creates somebody else's function, which is never called. Gives its ARN."""
    role, code = "arn:aws:iam::123456789012:role/somebody", {"ZipFile": failing_zip()}
    made = aws_lambda.create_function(
        FunctionName=name, Runtime="provided.al2023", Handler="bootstrap", Role=role, Code=code
    )
    return str(made["FunctionArn"])
