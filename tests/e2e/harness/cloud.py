"""ministack and moto together, as one account."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from .account import Account
from .cli import Cli
from .emulators import MINISTACK_ACCOUNT, ministack, split_endpoints
from .settings import REGION, Json, client


@dataclass(frozen=True)
class Cloud:
    url: str
    account: Account
    cli: Cli

    def client(self, service: str) -> Any:
        return client(service, self.url)

    def executions(self, machine: str) -> list[Json]:
        arn = f"arn:aws:states:{REGION}:{MINISTACK_ACCOUNT}:stateMachine:stepback-{machine}"
        return list(self.client("stepfunctions").list_executions(stateMachineArn=arn)["executions"])


def subscribed_queue(cloud: Cloud, topic: str) -> str:
    sqs = cloud.client("sqs")
    queue: str = sqs.create_queue(QueueName=topic.rpartition(":")[2])["QueueUrl"]
    queue_arn = sqs.get_queue_attributes(QueueUrl=queue, AttributeNames=["QueueArn"])["Attributes"]["QueueArn"]
    cloud.client("sns").subscribe(TopicArn=topic, Protocol="sqs", Endpoint=queue_arn)
    return queue


@contextmanager
def started(folder: Path, moto_url: str) -> Iterator[Cloud]:
    with closing(Account(moto_url, MINISTACK_ACCOUNT)) as account, ministack(folder, account.proxy.url) as url:
        yield Cloud(url, account, Cli(folder, split_endpoints(url, account.proxy.url)))
