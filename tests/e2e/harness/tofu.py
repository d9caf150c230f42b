"""Runs OpenTofu offline, with the AWS provider that `scripts/lint-infra` has installed."""

import os
import signal
import subprocess
from pathlib import Path

from .cli import Result, finish
from .settings import environment

# Port 0 is never open.
_NOWHERE = "http://127.0.0.1:0"

# The provider asks nobody who it is, or where it runs.
PROVIDER = """
terraform {
  required_providers {
    aws = { source = "hashicorp/aws" }
  }
}

provider "aws" {
  skip_credentials_validation = true
  skip_metadata_api_check     = true
  skip_region_validation      = true
  skip_requesting_account_id  = true
  max_retries                 = 1
}
"""


def run(conda: Path, folder: Path, url: str, *arguments: str) -> Result:
    """Every service's endpoint is `url`."""
    assert url.startswith("http://127.0.0.1:"), url
    settings = {
        "AWS_ENDPOINT_URL": url,
        "AWS_ACCOUNT_ID_ENDPOINT_MODE": "disabled",
        # Calls to loopback skip a proxy. A call to any other host fails here, before its name is looked up.
        "HTTP_PROXY": _NOWHERE,
        "HTTPS_PROXY": _NOWHERE,
        "TF_CLI_CONFIG_FILE": os.devnull,
        "TF_CLI_ARGS": "-no-color",
        "TF_INPUT": "false",
    }
    with subprocess.Popen(
        [str(conda / "bin/tofu"), *arguments],
        env=environment(folder, **settings),
        cwd=folder,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        process_group=0,
    ) as process:
        try:
            return finish(process)
        finally:
            if process.poll() is None:
                # With its provider.
                os.killpg(process.pid, signal.SIGKILL)


def init(conda: Path, folder: Path, plugins: Path) -> Result:
    """Links the provider into `plugins`, under the address that OpenTofu looks for. It calls no service."""
    [provider] = (conda / "plugins").glob("*/hashicorp/aws/*/*")
    link = plugins / "registry.opentofu.org/hashicorp/aws" / provider.parent.name / provider.name
    link.parent.mkdir(parents=True)
    link.symlink_to(provider)
    return run(conda, folder, _NOWHERE, "init", f"-plugin-dir={plugins}")
