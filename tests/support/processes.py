"""Real processes for tests and benchmarks: the command, servers, and network namespaces."""

import os
import shutil
import signal
import socket
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil
import pytest

ROOT = Path(__file__).parents[2]
BIN = Path(sys.executable).parent
ODSCREEN = str(BIN / "odscreen")


slow = pytest.mark.skipif(not os.environ.get("ODSCREEN_ALL_TESTS"), reason="slow: set ODSCREEN_ALL_TESTS")


def needs(*programs, root=False):
    """Skips a test where a program is missing, but for in CI, which installs them all."""
    ready = all(map(shutil.which, programs)) and (not root or os.geteuid() == 0)
    return pytest.mark.skipif(
        not ready and not os.environ.get("ODSCREEN_ALL_TESTS"),
        reason=f"needs {', '.join(programs)}{' and root' * root}",
    )


def run(*command, env=None, **options):
    environment = os.environ | (env or {})
    return subprocess.run(list(map(str, command)), env=environment, capture_output=True, text=True, **options)


def succeed(*command, **options):
    done = run(*command, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@contextmanager
def started(*command, env=None, **options):
    """A process that is killed afterwards, with all that it started."""
    environment = os.environ | (env or {})
    process = psutil.Popen(list(map(str, command)), env=environment, start_new_session=True, **options)
    try:
        yield process
    finally:
        kill_tree(process)
        process.wait()


def kill_tree(process):
    with suppress(psutil.NoSuchProcess):
        for member in [process, *process.children(recursive=True)]:
            with suppress(psutil.NoSuchProcess):
                member.send_signal(signal.SIGKILL)


def wait_for(condition, seconds=120, pause=0.05):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(pause)
    return found


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def dask_cluster(threads=1):
    """Two workers on loopback, with no limit of memory to watch."""
    import dask
    from distributed import LocalCluster

    from odscreen.flows.runtime.workers import LESS_MONITORING

    hidden = {"dashboard_address": None, "scheduler_kwargs": {"dashboard": False, "dashboard_address": "127.0.0.1:0"}}
    with dask.config.set(LESS_MONITORING):
        return LocalCluster(
            n_workers=2, threads_per_worker=threads, memory_limit=0, host="127.0.0.1", silence_logs=50, **hidden
        )


def workers_of(process):
    found = []
    for child in process.children():
        with suppress(psutil.Error):
            found += [child] if "Dask Worker" in " ".join(child.cmdline()) else []
    return found


@contextmanager
def network_namespace():
    """A network with only loopback in it. Yields its holder's id, and the words that run a command inside."""
    script = "ip link set lo up && echo && exec sleep infinity"
    with started("unshare", "--net", "sh", "-c", script, stdout=subprocess.PIPE) as holder:
        assert holder.stdout.readline()
        yield holder.pid, ["nsenter", f"--target={holder.pid}", "--net"]


def without_root_powers():
    """The words that make file permissions bind a command, even root's."""
    return ["setpriv", "--bounding-set=-dac_override,-dac_read_search"] if os.geteuid() == 0 else []


def s3_environment(address):
    return {
        "AWS_ACCESS_KEY_ID": "test-key",
        "AWS_SECRET_ACCESS_KEY": "test-secret-key",
        "AWS_ENDPOINT_URL": f"http://{address}:8333",
        "AWS_DEFAULT_REGION": "us-east-1",
        "AWS_EC2_METADATA_DISABLED": "true",
    }


@contextmanager
def s3_server(folder, inside, address="127.0.0.1"):
    """SeaweedFS in a network namespace, with a bucket named `clinic`. Yields the environment that reaches it.

    It stops cleanly, so that it can be started again on the same folder.
    """
    environment = s3_environment(address)
    folder.mkdir(exist_ok=True)
    command = "weed", "server", "-s3", f"-dir={folder}", f"-ip={address}", "-volume.max=20", "-volume.preStopSeconds=0"
    with started(*inside, *command, "-master.volumeSizeLimitMB=1024", env=environment, cwd=folder) as server:
        script = "import s3fs; fs = s3fs.S3FileSystem(); fs.makedirs('clinic', True); fs.pipe('clinic/probe', b'1')"
        wait_for(lambda: run(*inside, sys.executable, "-c", script, env=environment).returncode == 0, pause=1)
        yield environment
        server.terminate()
        server.wait(60)
