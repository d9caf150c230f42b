from collections.abc import Iterator
from contextlib import closing

import pytest

pytest.register_assert_rewrite("harness")

from harness import cloud as clouds  # noqa: E402
from harness import emulators  # noqa: E402
from harness.account import Account  # noqa: E402


@pytest.fixture(scope="module")
def moto(tmp_path_factory: pytest.TempPathFactory) -> Iterator[str]:
    with emulators.moto(tmp_path_factory.mktemp("moto")) as url:
        yield url


@pytest.fixture
def account(moto: str) -> Iterator[Account]:
    with closing(Account(moto)) as account:
        yield account


@pytest.fixture(scope="module")
def cloud(moto: str, tmp_path_factory: pytest.TempPathFactory) -> Iterator[clouds.Cloud]:
    with clouds.started(tmp_path_factory.mktemp("ministack"), moto) as cloud:
        yield cloud
