import shlex

import pytest
import yaml
from prefect.flows import load_flow_from_entrypoint

from odscreen.flows.cli.arguments import parser
from tests.support.compose import SETTINGS, composed
from tests.support.processes import BIN, ODSCREEN, ROOT, needs, run, succeed

DEPLOY = ROOT / "deploy"


@needs("docker-compose")
def test_the_compose_file_is_safe_as_it_stands():
    file = composed()
    published = [(name, port["host_ip"]) for name, s in file["services"].items() for port in s.get("ports", [])]
    assert published == [("prefect", "127.0.0.1")]
    assert file["networks"]["inside"]["internal"]
    assert list(file["services"]["scheduler"]["networks"]) == ["inside"]
    binds = [v for service in file["services"].values() for v in service.get("volumes", []) if v["type"] == "bind"]
    assert {bind["read_only"] for bind in binds} == {True}
    for name in SETTINGS:
        assert name in run("docker-compose", "-f", DEPLOY / "compose.yaml", "config", env=SETTINGS | {name: ""}).stderr


def test_the_kubernetes_manifests_are_valid(tmp_path):
    documents = [d for file in DEPLOY.glob("kubernetes/*") for d in yaml.safe_load_all(file.read_text())]
    [cluster] = [document for document in documents if document["kind"] == "DaskCluster"]
    documents.remove(cluster)
    # The operator makes these of the cluster's parts.
    parts = ("Pod", "worker", "spec"), ("Pod", "scheduler", "spec"), ("Service", "scheduler", "service")
    for kind, role, part in parts:
        documents.append(
            {"apiVersion": "v1", "kind": kind, "metadata": {"name": role}, "spec": cluster["spec"][role][part]}
        )
    (tmp_path / "all.yaml").write_text(yaml.safe_dump_all(documents))
    assert succeed(BIN / "kubernetes-validate", "--strict", tmp_path / "all.yaml").count("INFO") == len(documents)
    assert {d["spec"]["type"] for d in documents if d["kind"] == "Service"} == {"ClusterIP"}
    [runner] = [d for d in documents if d["metadata"]["name"] == "runner"]
    assert parser().parse_args(runner["spec"]["template"]["spec"]["containers"][0]["args"][1:]).cron == "0 2 * * *"


@needs("systemd-analyze")
def test_the_systemd_unit_is_valid(tmp_path):
    unit = (DEPLOY / "odscreen.service").read_text()
    (tmp_path / "odscreen.service").write_text(unit.replace("/opt/odscreen/bin/odscreen", ODSCREEN))
    checked = run("systemd-analyze", "verify", tmp_path / "odscreen.service")
    assert (checked.returncode, "odscreen" in checked.stderr) == (0, False)
    [line] = [line for line in unit.splitlines() if line.startswith("ExecStart=")]
    assert parser().parse_args(shlex.split(line)[1:]).cron == "0 2 * * *"


@pytest.mark.parametrize("deployment", yaml.safe_load((DEPLOY / "prefect.yaml").read_text())["deployments"])
def test_prefect_yaml_names_flows_and_their_described_parameters(deployment):
    parameters = load_flow_from_entrypoint(deployment["entrypoint"]).parameters.properties
    assert deployment.get("parameters", {}).keys() <= parameters.keys()
    assert all(parameter["description"] for parameter in parameters.values())
