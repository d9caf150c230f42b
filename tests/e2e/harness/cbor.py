"""The Rust SDK speaks CBOR to CloudWatch, which AWS takes and moto does not. This puts it into JSON and back."""

from copy import copy
from typing import Any

from botocore.parsers import create_parser
from botocore.serialize import create_serializer
from botocore.session import get_session

CBOR = "smithy-rpc-v2-cbor"


def _operation(action: str) -> Any:
    return get_session().get_service_model("cloudwatch").operation_model(action)


def _translate(body: bytes, operation: Any, source: str, target: str) -> Any:
    fields = create_parser(source).parse({"status_code": 200, "headers": {}, "body": body}, operation.input_shape)
    del fields["ResponseMetadata"]
    return create_serializer(target).serialize_to_request(fields, operation)


def request_in_json(action: str, body: bytes) -> tuple[dict[str, str], bytes]:
    request = _translate(body, _operation(action), CBOR, "json")
    return {name.lower(): value for name, value in request["headers"].items()}, request["body"]


def reply_in_cbor(action: str, body: bytes) -> bytes:
    # botocore writes only requests.
    operation = copy(_operation(action))
    operation.input_shape = operation.output_shape
    return bytes(_translate(body, operation, "json", CBOR)["body"])
