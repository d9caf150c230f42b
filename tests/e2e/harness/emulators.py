"""Starts moto and ministack on free loopback ports, and stops them."""

import socket
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from .settings import environment, tool
from .waiting import eventually

MINISTACK_ACCOUNT = "000000000000"

# Ends the server's own process group, with the functions that ministack keeps warm, even if pytest is killed.
_UNTIL_INPUT_ENDS = '{ "$@"; kill -KILL -- -$$; } & read -r; kill -KILL -- -$$'


@contextmanager
def _reserved_port() -> Iterator[int]:
    """While it is bound, nobody is given it as a free one, yet a server can listen on it."""
    with socket.socket() as holder:
        holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        holder.bind(("127.0.0.1", 0))
        yield holder.getsockname()[1]


@contextmanager
def _server(command: list[str], port: int, folder: Path, settings: dict[str, str]) -> Iterator[str]:
    log = folder / "server.log"

    def is_listening() -> bool:
        assert process.poll() is None, f"{command[0]} has ended:\n{log.read_text()}"
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    with (
        log.open("w") as output,
        subprocess.Popen(
            ["bash", "-c", _UNTIL_INPUT_ENDS, "server", *command],
            env=environment(folder, **settings),
            cwd=folder,
            stdin=subprocess.PIPE,
            stdout=output,
            stderr=output,
            process_group=0,
        ) as process,
    ):
        eventually(command[0], is_listening)
        yield f"http://127.0.0.1:{port}"


@contextmanager
def moto(folder: Path) -> Iterator[str]:
    with _reserved_port() as port:
        command = [str(tool("tests", "moto_server")), "--host", "127.0.0.1", "--port", str(port)]
        with _server(command, port, folder, {"MOTO_EC2_LOAD_DEFAULT_AMIS": "false"}) as url:
            yield url


def split_endpoints(ministack_url: str, moto_url: str) -> dict[str, str]:
    """What changes work on is in moto, and the installation is in ministack."""
    services = (
        "AUTO_SCALING",
        "BATCH",
        "EC2",
        "ECS",
        "RDS",
        "RESOURCE_GROUPS_TAGGING_API",
        "ROUTE_53",
        "SERVICE_QUOTAS",
    )
    on_moto = {f"AWS_ENDPOINT_URL_{service}": moto_url for service in services}
    return {"AWS_ENDPOINT_URL": ministack_url, **on_moto}


@contextmanager
def ministack(folder: Path, moto_url: str, account: str = MINISTACK_ACCOUNT) -> Iterator[str]:
    with _reserved_port() as port:
        settings = {
            "BIND_HOST": "127.0.0.1",
            "MINISTACK_HOST": "127.0.0.1",
            "MINISTACK_ACCOUNT_ID": account,
            "GATEWAY_PORT": str(port),
            "IOT_MTLS_ENABLED": "0",
            "SFTP_ENABLED": "0",
            "SFN_WAIT_SCALE": "0.01",
            # If it found Docker, it would run functions there, and remove containers that it took for its own.
            "DOCKER_HOST": f"unix://{folder}/absent",
            # Its functions inherit these.
            **split_endpoints(f"http://127.0.0.1:{port}", moto_url),
        }
        command = [str(tool("ministack", "python")), "-P", str(Path(__file__).with_name("mended_ministack.py"))]
        with _server(command, port, folder, settings) as url:
            yield url
