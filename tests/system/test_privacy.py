import re
import subprocess
import sys
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import httpx
import pytest

from tests.support.browser import chromium
from tests.support.photographs import write
from tests.support.processes import ODSCREEN, needs, network_namespace, slow, started, wait_for

MOCK_PORT = 4999
"""Nothing listens on it in the test's namespace; the trace would show any attempt."""


@needs("strace", "unshare", root=True)
@pytest.mark.parametrize(
    "arguments", [["screen"], pytest.param(["serve", "--cron", "* * * * *"], marks=slow)], ids=["screen", "serve"]
)
def test_nothing_listens_connects_or_looks_up_a_name_beyond_loopback(arguments, photos, store, tmp_path):
    profile = f'active = "cloud"\n[profiles.cloud]\nPREFECT_API_URL = "http://127.0.0.1:{MOCK_PORT}/api"\n'
    write(tmp_path / "user/.prefect/profiles.toml", profile.encode())
    env = {"HOME": str(tmp_path / "user"), "PREFECT_HOME": str(tmp_path / "user/.prefect"), "PREFECT_PROFILE": "cloud"}
    unset = "env", "--unset=ORT_DISABLE_TELEMETRY", "--unset=DO_NOT_TRACK", "--unset=CI"
    calls = "trace=bind,connect,sendto,sendmsg,sendmmsg"
    trace = "strace", "--follow-forks", "--seccomp-bpf", "-s0", "-e", calls, "-o", tmp_path / "trace"
    command = ODSCREEN, *arguments, photos, "--store", store.url, "--workers", 1
    with network_namespace() as (_, inside), started(*inside, *unset, *trace, *command, env=env) as tracer:
        wait_for(lambda: (store.last_run() or {}).get("state") == "finished", 300)
        if "serve" in arguments:
            tracer.children()[0].terminate()
        assert tracer.wait(90) == 0
    assert not list(tmp_path.rglob("*onnxruntime*"))  # Its telemetry would leave a device id, and send later.
    traced = (tmp_path / "trace").read_text()
    assert set(re.findall(r'(?:inet_addr\(|inet_pton\(AF_INET6, )"([^"]*)"', traced)) - {"::1"} == {"127.0.0.1"}
    assert not {"53", str(MOCK_PORT)} & set(re.findall(r"port=htons\((\d+)\)", traced))


@needs("chromium")
def test_a_page_from_another_origin_cannot_drive_the_server(api, tmp_path):
    attempts = """async (api) => {
        const body = JSON.stringify({name: "planted"});
        await fetch(`${api}/flows/`, {method: "POST", body, mode: "no-cors"}).catch(() => {});
        const json = {method: "POST", body, headers: {"Content-Type": "application/json"}};
        return fetch(`${api}/flows/`, json).then(() => "answered", () => "blocked");
    }"""
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path)) as other:
        threading.Thread(target=other.serve_forever, daemon=True).start()
        with chromium() as page:
            page.goto(f"http://127.0.0.1:{other.server_port}/")
            assert page.evaluate(attempts, api.url) == "blocked"
        other.shutdown()
    planted = f"{api.url}/flows/name/planted"
    assert httpx.get(planted).status_code == 401
    assert httpx.get(planted, auth=tuple(api.auth.split(":"))).status_code == 404


def test_the_screen_flow_loads_scipy_only_when_it_is_needed():
    script = "import sys, odscreen.flows.screening; print(*sys.modules)"
    loaded = set(subprocess.check_output([sys.executable, "-c", script], text=True).split())
    assert loaded & {"prefect", "scipy"} == {"prefect"}


def test_locate_loads_no_heavy_library(photos):
    script = "import sys; from odscreen.flows.cli import main; main(sys.argv[1:]); print(*sys.modules)"
    command = sys.executable, "-c", script, "locate", photos / "0000.jpg"
    loaded = set(subprocess.check_output(command, text=True).split())
    assert "onnxruntime" in loaded
    assert not loaded & {"prefect", "dask", "zarr", "sklearn", "torch", "polars"}
