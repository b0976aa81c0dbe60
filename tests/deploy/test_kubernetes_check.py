"""The kustomize output, judged by a real API server, its controllers and its scheduler."""

import base64
import json
import random
import re
import shutil
import subprocess
from functools import cache

import pytest
import yaml

from seeds import VERSION
from tests.deploy.cluster import ACCOUNT, LEASE, NAMESPACE, STANDBY, Cluster, succeed
from tests.deploy.deployments import KUBERNETES, read_yaml
from tests.support.agents import Actor
from tests.support.tools import ROOT, require
from tests.support.waiting import wait_until

pytestmark = pytest.mark.deploy_check
both_ways = pytest.mark.parametrize("way", [KUBERNETES, STANDBY], ids=lambda way: way.name)


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with Cluster(tmp_path_factory.mktemp("cluster")) as cluster:
        succeed(cluster.kubectl("apply", "-f", KUBERNETES / "namespace.yaml"))
        # In a whole cluster, a controller makes this.
        succeed(cluster.kubectl("create", "serviceaccount", "default"))
        succeed(cluster.kubectl("apply", "--server-side", "-k", STANDBY))
        yield cluster


@cache
def rendered(cluster, way):
    return succeed(cluster.kubectl("kustomize", way))


def rehearse(cluster, text):
    return cluster.kubectl("apply", "--dry-run=server", "--validate=strict", "-f", "-", stdin=text)


def of_kind(manifests, *kinds):
    return [item for item in yaml.safe_load_all(manifests) if item["kind"] in kinds]


def workloads(manifests):
    return [w for w in of_kind(manifests, "StatefulSet", "Deployment") if w["spec"]["replicas"]]


def replica_counts(cluster):
    stored = [*cluster.get("apps/v1", "statefulsets"), *cluster.get("apps/v1", "deployments")]
    return {item["metadata"]["name"]: item["spec"]["replicas"] for item in stored}


def test_both_are_accepted_and_the_overlay_stops_the_pods_that_heed_no_lease(cluster):
    succeed(cluster.kubectl("delete", "deployment", "anp2-seeds"))
    succeed(cluster.kubectl("apply", "--server-side", "--validate=strict", "-k", KUBERNETES))
    assert replica_counts(cluster) == {"requester": 1, "verifier": 1}
    succeed(cluster.kubectl("apply", "--server-side", "--validate=strict", "-k", STANDBY))
    assert replica_counts(cluster) == {"requester": 0, "verifier": 0, "anp2-seeds": 2}


@pytest.mark.parametrize("name", ["jobs.csv", "jobs.xlsx"])
def test_the_documented_command_carries_a_mebibyte_of_jobs_and_replaces_no_pod(
    cluster, tmp_path, name
):
    manual = (ROOT / "docs/kubernetes.md").read_text()
    command = re.search(r"^kubectl (apply .*) deploy/kubernetes$", manual, re.M)[1].split()
    folder = shutil.copytree(KUBERNETES, tmp_path / "kubernetes")
    listing = (folder / "kustomization.yaml").read_text()
    (folder / "kustomization.yaml").write_text(listing.replace("files: []", f"files: [{name}]"))

    def put_up(size):
        noise = random.Random(size).randbytes(size)  # A workbook is compressed, and so like noise.
        content = noise if name.endswith("xlsx") else noise.hex()[:size].encode()
        (folder / name).write_bytes(content)
        return content, cluster.kubectl(*command, folder)

    def templates():
        return [each["spec"]["template"] for each in cluster.get("apps/v1", "statefulsets")]

    def stored():
        maps = {each["metadata"]["name"]: each for each in cluster.get("v1", "configmaps")}
        jobs = maps["anp2-seeds-jobs"]
        if "binaryData" in jobs:
            return base64.b64decode("".join(jobs["binaryData"][name].split()))
        return jobs["data"][name].encode()

    try:
        succeed(cluster.kubectl(*command, KUBERNETES))
        requester, verifier = before = templates()
        assert ("-jobs" in str(requester), "-jobs" in str(verifier)) == (True, False)
        for size in (313_000, 1 << 20):
            content, done = put_up(size)
            succeed(done)
            assert (stored(), templates()) == (content, before)
        assert put_up((1 << 20) + 1)[1].returncode != 0
        assert (stored(), templates()) == (content, before)
    finally:
        succeed(cluster.kubectl(*command, STANDBY))


@both_ways
def test_each_pod_is_admitted_under_the_restricted_standard(cluster, way):
    """The standard is enforced on pods, and a pod is validated more closely than a template."""
    owners = workloads(rendered(cluster, way))
    assert owners
    for owner in owners:
        spec = owner["spec"]["template"]["spec"]
        assert spec["containers"][0]["image"] == f"anp2-seeds:{VERSION}"
        pod = {"apiVersion": "v1", "kind": "Pod", "metadata": owner["metadata"], "spec": spec}
        succeed(rehearse(cluster, json.dumps(pod)))
        spec["securityContext"]["runAsUser"] = 0
        assert "forbidden: violates PodSecurity" in rehearse(cluster, json.dumps(pod)).stderr


@both_ways
def test_a_pod_that_verifies_asks_for_the_models_memory(cluster, way):
    specs = [owner["spec"]["template"]["spec"] for owner in workloads(rendered(cluster, way))]
    containers = [spec["containers"][0] for spec in specs]
    (resources,) = (each["resources"] for each in containers if "requester" not in each["command"])
    assert (resources["requests"]["memory"], resources["limits"]["memory"]) == ("640Mi", "1Gi")


@pytest.mark.parametrize(
    ("right", "wrong", "complaint"),
    [
        ("allowPrivilegeEscalation: false", "allowPrivilegeEscalation: true", "restricted:latest"),
        ("readinessProbe:", "readynessProbe:", "readynessProbe"),
        ("memory: 512Mi", "memory: 1Mi", "must be less than or equal to memory limit"),
    ],
)
def test_a_broken_manifest_is_refused(cluster, right, wrong, complaint):
    done = rehearse(cluster, rendered(cluster, KUBERNETES).replace(right, wrong))
    assert done.returncode != 0
    assert complaint in done.stderr


def test_the_scrape_configuration_is_valid_and_names_every_pod(cluster):
    manifests = rendered(cluster, KUBERNETES)
    scrape, (service,) = KUBERNETES / "scrape.yaml", of_kind(manifests, "Service")
    subprocess.run([require("promtool"), "check", "config", scrape], check=True)
    names = []
    for owner in workloads(manifests):
        spec, template = owner["spec"], owner["spec"]["template"]
        assert spec["serviceName"] == service["metadata"]["name"]
        assert service["spec"]["selector"].items() <= template["metadata"]["labels"].items()
        port = template["spec"]["containers"][0]["ports"][0]["containerPort"]
        name, namespace = owner["metadata"]["name"], owner["metadata"]["namespace"]
        names.append(f"{name}-0.{spec['serviceName']}.{namespace}.svc:{port}")
    (job,) = read_yaml(scrape)["scrape_configs"]
    assert (job["job_name"], job["static_configs"][0]["targets"]) == ("anp2-seeds", names)


def test_the_overlays_scrape_configuration_finds_the_replicas_through_the_service(cluster):
    manifests, scrape = rendered(cluster, STANDBY), STANDBY / "scrape.yaml"
    subprocess.run([require("promtool"), "check", "config", scrape], check=True)
    (service,), (owner,) = of_kind(manifests, "Service"), workloads(manifests)
    template, (job,) = owner["spec"]["template"], read_yaml(scrape)["scrape_configs"]
    assert service["spec"]["selector"].items() <= template["metadata"]["labels"].items()
    name = f"{service['metadata']['name']}.{NAMESPACE}.svc.cluster.local"
    port = template["spec"]["containers"][0]["ports"][0]["containerPort"]
    assert job["job_name"] == "anp2-seeds"
    assert job["dns_sd_configs"] == [{"names": [name], "type": "A", "port": port}]


def test_the_role_allows_reading_and_updating_that_lease_and_nothing_else(cluster):
    def rights(account):
        user = f"--as=system:serviceaccount:{NAMESPACE}:{account}"
        table = succeed(cluster.kubectl("auth", "can-i", "--list", user))
        return {" ".join(row.split()) for row in table.splitlines()}

    beyond_anyones = rights(ACCOUNT) - rights("default")
    assert beyond_anyones == {f"leases.coordination.k8s.io [] [{LEASE}] [get update]"}


def test_applying_the_overlay_again_leaves_a_held_lease_alone(cluster):
    held = {"holderIdentity": "a leader", "leaseDurationSeconds": 15}
    cluster.set_lease(held)
    succeed(cluster.kubectl("apply", "--server-side", "-k", STANDBY))
    assert cluster.lease()["spec"] == held


def test_the_overlays_pod_takes_the_lease_pays_and_reloads_an_edited_config_map(cluster, site):
    (owner,) = workloads(rendered(cluster, STANDBY))
    spec = owner["spec"]["template"]["spec"]
    site.name_the_issuer()
    box = site.pod_of(spec)
    # A kubelet would mount this account's token, at a path that no sandbox can move.
    assert spec["automountServiceAccountToken"]
    kubeconfig = cluster.kubeconfig(site.folder, cluster.token_of(spec["serviceAccountName"]))
    cluster.set_lease({})
    process = box.start(KUBECONFIG=str(kubeconfig))
    newcomer = Actor(site.relay)
    newcomer.earn()
    assert site.relay.balance(newcomer.id) == 9
    assert cluster.holder() == process.status()["standby"]["holder"] is not None
    box.assert_confined()

    settings = box.path("/etc/anp2-seeds/seeds.toml")
    edited = settings.read_text().replace("[requester]", "[requester]\nreward = 20")
    settings.unlink()
    settings.write_text(edited)
    assert box.execute("reload").returncode == 0
    assert Actor(site.relay).join().await_task()["body"]["reward"]["amount"] == 20
    assert len(process.logs("we hold the lease")) == 1


def test_two_nodes_keep_a_ready_replica_through_a_drain_and_a_rolling_update(cluster):
    """The controllers and the scheduler are real, and the test plays the kubelets."""

    def placed(count, other_than=()):
        def look():
            pods = cluster.get("v1", "pods")
            names = [pod["metadata"]["name"] for pod in pods if pod["spec"].get("nodeName")]
            names = [name for name in names if name not in other_than]
            return len(names) == count and names

        return wait_until(look, f"{count} pods on nodes", timeout=60)

    def leaving():
        pods = cluster.get("v1", "pods")
        return [pod["metadata"]["name"] for pod in pods if "deletionTimestamp" in pod["metadata"]]

    def unschedulable():
        found = (
            c for pod in cluster.get("v1", "pods") for c in pod["status"].get("conditions", ())
        )
        return [c["message"] for c in found if c.get("reason") == "Unschedulable"]

    def budget():
        (stored,) = cluster.get("policy/v1", "poddisruptionbudgets")
        return stored["status"]["currentHealthy"]

    with cluster.controllers():
        cluster.add_node("first")
        wait_until(lambda: any("anti-affinity" in why for why in unschedulable()), timeout=60)
        cluster.add_node("second")
        old = placed(2)
        for pod in old:
            cluster.make_ready(pod)
        wait_until(lambda: budget() == 2, "the disruption budget")
        assert cluster.evict(old[0]).status_code == 201
        assert cluster.evict(old[1]).status_code == 429
        cluster.remove_pod(old[0])
        (replacement,) = placed(1, other_than=old)
        cluster.make_ready(replacement)

        seen = [*old, replacement]
        succeed(cluster.kubectl("rollout", "restart", "deployment/anp2-seeds"))
        for _ in range(2):
            (going,) = wait_until(leaving, "an old pod to be stopped")
            cluster.remove_pod(going)
            (new,) = placed(1, other_than=seen)
            assert (leaving(), len(cluster.get("v1", "pods"))) == ([], 2)
            cluster.make_ready(new)
            seen.append(new)
        succeed(cluster.kubectl("rollout", "status", "deployment/anp2-seeds"))
