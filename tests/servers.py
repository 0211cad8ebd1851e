"""Throwaway PostgreSQL, S3 and Dask servers on loopback."""

import os
import shutil
import subprocess
import sys
import tempfile
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from types import SimpleNamespace

import httpx
import pytest
import s3fs

from tests.support import free_port, wait_until

PASSWORD = "invented-for-tests"


def program(name):
    debian = map(str, Path("/usr/lib/postgresql").glob("*/bin"))
    found = shutil.which(name, path=os.pathsep.join([os.environ["PATH"], *debian]))
    return found or pytest.skip(f"{name} is not on the PATH")


@contextmanager
def running(*command, **options):
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with subprocess.Popen(list(map(str, command)), **quiet | options) as process:
        try:
            yield process
        finally:
            process.kill()


@contextmanager
def postgresql():
    """It asks for a password. `crash` stops it with no checkpoint."""
    initdb, control, port = program("initdb"), program("pg_ctl"), free_port()
    user = "nobody" if os.geteuid() == 0 else None  # the server will not run as root
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "password").write_text(PASSWORD)
        if user:
            shutil.chown(folder, user)

        def run(*command):
            subprocess.run(command, cwd=folder, user=user, check=True, stdout=subprocess.DEVNULL)

        run(
            initdb,
            "-Ddb",
            "-Ueditor",
            "-Apassword",
            "--pwfile=password",
            "-N",
            "-EUTF8",
            "--no-locale",
        )
        server = SimpleNamespace(
            address=f"postgresql://editor@127.0.0.1:{port}/postgres",
            start=lambda: run(
                control, "-Ddb", "-llog", "-o", f"-F -h 127.0.0.1 -p {port} -k {folder}", "start"
            ),
            crash=lambda: run(control, "-Ddb", "-mimmediate", "stop"),
        )
        server.start()
        try:
            yield server
        finally:
            server.crash()


@contextmanager
def s3(folder):
    """SeaweedFS with one bucket, `releases`. Yields its address. Its login is in AWS_*."""
    weed, options = program("weed"), []
    for part in ("master", "volume", "filer", "s3"):
        port = free_port()
        options += [f"-{part}.port={port}", f"-{part}.port.grpc={free_port()}"]
    options.append("-s3.port.iceberg=0")
    folder.mkdir()
    quiet = [
        "-ip=127.0.0.1",
        "-ip.bind=127.0.0.1",
        "-master.telemetry=false",
        "-master.volumeSizeLimitMB=64",
    ]
    with running(weed, "server", "-s3", f"-dir={folder}", *quiet, *options, cwd=folder):

        def answers():
            with suppress(httpx.TransportError):
                return httpx.get(f"http://127.0.0.1:{port}/", trust_env=False)

        wait_until(answers)
        s3fs.S3FileSystem(endpoint_url=f"http://127.0.0.1:{port}").mkdir("releases")
        yield f"http://127.0.0.1:{port}"


@contextmanager
def dask():
    """Yields the scheduler's address and two workers."""
    port, local = (
        free_port(),
        ("--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"),
    )
    address, command = f"tcp://127.0.0.1:{port}", (sys.executable, "-m", "dask")
    with ExitStack() as stack:
        stack.enter_context(running(*command, "scheduler", "--port", port, *local))
        worker = (*command, "worker", address, "--nthreads", 1, "--no-nanny", *local)
        yield address, [stack.enter_context(running(*worker)) for _ in range(2)]
