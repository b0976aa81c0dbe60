"""The kustomize output, judged by a real API server."""

import json
import subprocess

import pytest
import yaml

from tests.deploy.cluster import api_server
from tests.deploy.deployments import KUBERNETES, read_yaml
from tests.support.tools import require

pytestmark = pytest.mark.deploy_check


@pytest.fixture(scope="module")
def kubectl(tmp_path_factory):
    with api_server(tmp_path_factory.mktemp("cluster")) as kubectl:
        succeed(kubectl("apply", "-f", KUBERNETES / "namespace.yaml"))
        # In a whole cluster, a controller makes this.
        succeed(kubectl("-n", "anp2-seeds", "create", "serviceaccount", "default"))
        yield kubectl


@pytest.fixture(scope="module")
def manifests(kubectl):
    return succeed(kubectl("kustomize", KUBERNETES))


def succeed(done):
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout


def rehearse(kubectl, text):
    return kubectl("apply", "--dry-run=server", "--validate=strict", "-f", "-", stdin=text)


def of_kind(manifests, kind):
    return [item for item in yaml.safe_load_all(manifests) if item["kind"] == kind]


def test_the_manifests_are_accepted_without_a_warning(kubectl):
    succeed(kubectl("apply", "--validate=strict", "-k", KUBERNETES))
    stored = json.loads(succeed(kubectl("-n", "anp2-seeds", "get", "statefulsets", "-o", "json")))
    replicas = {item["metadata"]["name"]: item["spec"]["replicas"] for item in stored["items"]}
    assert replicas == {"requester": 1, "verifier": 1}


def test_each_pod_is_admitted_under_the_restricted_standard(kubectl, manifests):
    """The standard is enforced on pods, and a pod is validated more closely than a template."""
    requester, verifier = of_kind(manifests, "StatefulSet")
    for owner in (requester, verifier):
        spec = owner["spec"]["template"]["spec"]
        pod = {"apiVersion": "v1", "kind": "Pod", "metadata": owner["metadata"], "spec": spec}
        succeed(rehearse(kubectl, json.dumps(pod)))
        spec["securityContext"]["runAsUser"] = 0
        assert "forbidden: violates PodSecurity" in rehearse(kubectl, json.dumps(pod)).stderr


@pytest.mark.parametrize(
    ("right", "wrong", "complaint"),
    [
        ("allowPrivilegeEscalation: false", "allowPrivilegeEscalation: true", "restricted:latest"),
        ("readinessProbe:", "readynessProbe:", "readynessProbe"),
        ("memory: 512Mi", "memory: 1Mi", "must be less than or equal to memory limit"),
    ],
)
def test_a_broken_manifest_is_refused(kubectl, manifests, right, wrong, complaint):
    done = rehearse(kubectl, manifests.replace(right, wrong))
    assert done.returncode != 0
    assert complaint in done.stderr


def test_the_scrape_configuration_is_valid_and_names_every_pod(manifests):
    scrape, (service,) = KUBERNETES / "scrape.yaml", of_kind(manifests, "Service")
    subprocess.run([require("promtool"), "check", "config", scrape], check=True)
    names = []
    for owner in of_kind(manifests, "StatefulSet"):
        spec, template = owner["spec"], owner["spec"]["template"]
        assert spec["serviceName"] == service["metadata"]["name"]
        assert service["spec"]["selector"].items() <= template["metadata"]["labels"].items()
        port = template["spec"]["containers"][0]["ports"][0]["containerPort"]
        name, namespace = owner["metadata"]["name"], owner["metadata"]["namespace"]
        names.append(f"{name}-0.{spec['serviceName']}.{namespace}.svc:{port}")
    (job,) = read_yaml(scrape)["scrape_configs"]
    assert (job["job_name"], job["static_configs"]) == ("anp2-seeds", [{"targets": names}])
