"""From a function's start to its first answer, beside Python, and the size of each function's zip."""

import json
import platform
import py_compile
import re
import subprocess
import sys
import tempfile
import time
import zipfile
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from statistics import median
from typing import Any

from harness.settings import REGION, ROOT, TARGET, environment
from harness.waiting import PATIENCE_SECONDS

from .options import CannotRun, Options, existing
from .output import Table
from .runtime_api import RuntimeApi

MB = 1_000_000
TIMES_FASTER, MOST_RESIDENT_MB, MOST_ZIP_MB = 40, 16, 5

# For this request, `Resolve` looks the VPC up by its name, and calls nothing else.
_SUBNET = {"name": "private-a", "cidr": "10.20.1.0/24", "availability_zone": f"{REGION}a"}
_REQUEST = {"workflow": "network-create", "name": "staging", "cidr": "10.20.0.0/16", "subnets": [_SUBNET]}
_CHANGE = {"id": "bench", "epoch": 1, "account": "123456789012", "region": REGION, "started_at": "2026-01-01T00:00:00Z"}
_EVENT = json.dumps({"change": {**_CHANGE, "request": _REQUEST}}).encode()
_VPC = "vpc-0123456789abcdef0"
_VPCS = f"""<DescribeVpcsResponse xmlns="http://ec2.amazonaws.com/doc/2016-11-15/"><vpcSet><item>
<vpcId>{_VPC}</vpcId><state>available</state><cidrBlock>10.20.0.0/16</cidrBlock><isDefault>false</isDefault>
<tagSet><item><key>stepback:name</key><value>staging</value></item></tagSet>
</item></vpcSet></DescribeVpcsResponse>""".encode()

_SETTINGS = {
    "STEPBACK_ACTION": "Resolve",
    "AWS_LAMBDA_FUNCTION_NAME": "bench",
    "AWS_LAMBDA_FUNCTION_VERSION": "$LATEST",
    "AWS_LAMBDA_FUNCTION_MEMORY_SIZE": "128",
    "AWS_LAMBDA_LOG_GROUP_NAME": "bench",
    "AWS_LAMBDA_LOG_STREAM_NAME": "bench",
}


@dataclass(frozen=True)
class Start:
    seconds: float
    resident_bytes: int
    calls: list[dict[str, str]]
    answer: Any


def run(options: Options) -> Iterator[Table]:
    yield _starts(options.starts)
    yield _zips()


def _zip(function: str) -> Path:
    """As it is installed."""
    architecture = platform.machine().replace("aarch64", "arm64")
    folder = TARGET / "artifacts" / "functions" / architecture
    return existing(folder / f"{function}.zip", "`scripts/build-functions` makes it")


def _start(command: list[str], folder: Path) -> Start:
    log = folder / "function.log"
    with closing(RuntimeApi(_EVENT, _VPCS)) as api, log.open("w") as output:
        places = {"AWS_LAMBDA_RUNTIME_API": api.address, "AWS_ENDPOINT_URL": f"http://{api.address}"}
        settings = environment(folder, **_SETTINGS, **places)
        began = time.monotonic()
        with subprocess.Popen(command, env=settings, stdin=subprocess.DEVNULL, stdout=output, stderr=output) as process:
            try:
                while not api.answered.wait(1):
                    if process.poll() is not None or time.monotonic() > began + PATIENCE_SECONDS:
                        raise CannotRun(f"`{command[0]}` gave no answer\n{log.read_text()}")
                status = Path(f"/proc/{process.pid}/status").read_text()
            finally:
                process.kill()
    peak = re.search(r"VmHWM:\s*(\d+) kB", status)
    if not api.has_succeeded or not peak:
        raise CannotRun(f"`{command[0]}` failed: {api.answer.decode()}\n{log.read_text()}")
    return Start(api.answered_at - began, int(peak[1]) * 1024, api.calls, json.loads(api.answer))


def _unzip(function: Path, folder: Path) -> str:
    with zipfile.ZipFile(function) as archive:
        program = Path(archive.extract("bootstrap", folder))
    program.chmod(0o755)
    return str(program)


def require_answer(function: Path, emulator: list[str], folder: Path) -> None:
    """Starts the program in a zip of `stepback-ec2` once, and checks what it answers."""
    _require_same_work([_start([*emulator, _unzip(function, folder)], folder)])


def _require_same_work(starts: list[Start]) -> None:
    first = starts[0]
    if len(first.calls) != 1 or _VPC not in str(first.answer):
        raise CannotRun(f"The action should make one call and answer from it: {first}")
    for other in starts:
        if (other.calls, other.answer) != (first.calls, first.answer):
            raise CannotRun(f"The two functions differ\n  {first}\n  {other}")


def _starts(count: int) -> Table:
    with tempfile.TemporaryDirectory(prefix="bench") as name:
        folder = Path(name)
        compiled = str(folder / "function.pyc")
        py_compile.compile(str(Path(__file__).with_name("python_function.py")), compiled, doraise=True)
        commands = [[_unzip(_zip("stepback-ec2"), folder)], [sys.executable, "-I", compiled]]
        # The first round is not counted. It fills the page cache, and writes any `.pyc` that is missing.
        starts = [_start(command, folder) for command in commands * (count + 1)]
    _require_same_work(starts)
    both = starts[2::2], starts[3::2]
    times = [[start.seconds * 1000 for start in own] for own in both]
    peaks = [max(start.resident_bytes for start in own) / MB for own in both]
    factor = median(times[1]) / median(times[0])
    table = Table(
        "Cold start",
        ["Figure", "`stepback-ec2`", "Python with boto3", "Ratio", "Target", "Verdict"],
        f"Median time of {count} starts, with the least and the most, and the highest `VmHWM` of them. "
        f"Each made the same one `{starts[0].calls[0]['Action']}` call, and gave the same answer.",
    )
    cells = [f"{median(own):.1f} ms ({min(own):.1f} to {max(own):.1f})" for own in times]
    table.judge(
        "Start to first answer", *cells, f"1/{factor:.1f}", f"1/{TIMES_FASTER} or less", met=factor >= TIMES_FASTER
    )
    cells = [*(f"{peak:.1f} MB" for peak in peaks), f"1/{peaks[1] / peaks[0]:.1f}"]
    table.judge("Peak resident memory", *cells, f"Under {MOST_RESIDENT_MB} MB", met=peaks[0] < MOST_RESIDENT_MB)
    return table


def _zips() -> Table:
    table = Table("The functions' zips", ["Function", "Binary", "Zip", "Target", "Verdict"])
    for name in [f"stepback-{main.stem}" for main in sorted(ROOT.glob("functions/bin/src/*.rs"))]:
        with zipfile.ZipFile(_zip(name)) as archive:
            unzipped = archive.getinfo("bootstrap").file_size / MB
        size = _zip(name).stat().st_size / MB
        cells = f"`{name}`", f"{unzipped:.2f} MB", f"{size:.2f} MB"
        table.judge(*cells, f"Under {MOST_ZIP_MB} MB", met=size < MOST_ZIP_MB)
    return table
