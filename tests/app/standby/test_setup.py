"""Finding the cluster, and saying in one line, with no token, why it cannot be used."""

import json
import os
import sys
from contextlib import aclosing

import pytest

from seeds.app.kubernetes import KubernetesLease
from seeds.app.lease import Conflict, Lease, LeaseError
from seeds.errors import SetupError
from tests.deploy.cluster import kubeconfig
from tests.support.agents import Actor
from tests.support.proxy import Proxy
from tests.support.relay import free_port
from tests.support.services import Home

TOKEN = "a-token-that-must-not-show"
WITHOUT_THE_EXTRA = [
    *(sys.executable, "-c"),
    "import sys; sys.modules['lightkube'] = None; from seeds.cli.main import main; main()",
]


def config_for(server, user=None, **cluster):
    return json.dumps(kubeconfig({"server": server, **cluster}, user or {"token": TOKEN}))


@pytest.fixture
def nowhere():
    return f"http://127.0.0.1:{free_port()}"


@pytest.fixture
def config(tmp_path, monkeypatch):
    monkeypatch.setenv("KUBECONFIG", str(tmp_path / "kubeconfig"))
    return tmp_path / "kubeconfig"


@pytest.fixture
def server(config, nowhere):
    """Stands in for the API server, and gives the answers that the test sets."""
    with Proxy(nowhere) as server:
        config.write_text(config_for(server.url))
        yield server


def stored(version="7", **spec):
    return {"metadata": {"name": "ours", "resourceVersion": version}, "spec": spec}


def test_with_no_lease_lightkube_is_never_imported(home, relay):
    process = home.start(env={"PYTHONPROFILEIMPORTTIME": "1"})
    Actor(relay).earn()
    assert (process.status()["leader"], process.status()["standby"]) == (True, None)
    assert "seeds.app.lease" in process.output
    assert "lightkube" not in process.output


@pytest.mark.parametrize(
    ("options", "words"),
    [({"program": WITHOUT_THE_EXTRA}, "anp2-seeds[standby]"), ({}, "kubeconfig is not valid")],
    ids=["no extra", "a bad kubeconfig"],
)
def test_a_start_that_cannot_work_ends_with_one_line(tmp_path, config, nowhere, options, words):
    config.write_text(f"users: [{{token: {TOKEN}")
    with Home(tmp_path / "home", nowhere, {"standby.lease": "ours"}) as home:
        process = home.start(ready=False, **options)
        assert process.popen.wait(60) == 2
    (line,) = process.output.splitlines()
    assert words in line
    assert TOKEN not in line


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (lambda _: None, "not found"),
        (lambda _: "", "not valid"),
        (lambda _: TOKEN, "not valid"),
        (lambda url: config_for(url, {"token": [TOKEN]}), "not valid"),
        (lambda url: config_for(url).replace('"current-context"', '"x"'), "No current context"),
        (lambda url: config_for(url).replace('"user": "test"', '"user": null'), "names no user"),
        (lambda url: config_for(url, **{"certificate-authority": "gone"}), "a certificate"),
        (lambda url: config_for(url, {"exec": {"apiVersion": "v1", "command": "x"}}), "`exec`"),
    ],
)
def test_a_bad_kubeconfig_is_named_and_not_quoted(config, nowhere, text, words):
    if (content := text(nowhere)) is not None:
        config.write_text(content)
    with pytest.raises(SetupError, match=words) as raised:
        KubernetesLease("ours", None)
    assert TOKEN not in str(raised.value)


@pytest.mark.parametrize(
    ("status", "body", "words"),
    [
        (401, {"message": TOKEN}, "does not accept our credentials"),
        (403, {"message": TOKEN}, "no Role lets us get the Lease anp2-seeds/ours"),
        (502, f"<p>Authorization: Bearer {TOKEN}".encode(), r"failed to get .* \(HTTP 502\)"),
        (200, f"<p>{TOKEN}".encode(), "cannot reach"),
        (200, {"fine": True}, "not a Lease"),
    ],
)
async def test_a_bad_answer_is_put_in_our_own_words(server, status, body, words):
    server.answer(status, body)
    async with aclosing(KubernetesLease("ours", None)) as api:
        with pytest.raises(LeaseError, match=words) as raised:
            await api.read()
    assert TOKEN not in str(raised.value)


@pytest.mark.parametrize(("status", "is_a_race"), [(409, True), (404, False), (403, False)])
async def test_only_a_race_to_create_the_lease_passes_in_silence(server, status, is_a_race):
    server.answer(404, method="GET")
    server.answer(status, method="POST")
    async with aclosing(KubernetesLease("ours", None)) as api:
        with pytest.raises(LeaseError) as raised:
            await api.write(await api.read(), "us", 15)
    assert isinstance(raised.value, Conflict) == is_a_race


async def test_a_write_on_an_older_reading_is_a_conflict(server):
    server.answer(200, stored("8"))
    server.answer(200, stored("7"), times=1)
    async with aclosing(KubernetesLease("ours", None)) as api:
        older, _ = await api.read(), await api.read()
        with pytest.raises(Conflict):
            await api.write(older, "us", 15)


async def test_the_cluster_is_found_past_missing_files_and_proxies(server, config, monkeypatch):
    monkeypatch.setenv("KUBECONFIG", f"{config}.gone{os.pathsep}{config}")
    monkeypatch.setenv("ALL_PROXY", f"socks5://127.0.0.1:{free_port()}")
    monkeypatch.setenv("HTTP_PROXY", f"http://127.0.0.1:{free_port()}")
    server.answer(200, stored(holderIdentity="them", leaseDurationSeconds=15))
    async with aclosing(KubernetesLease("ours", "elsewhere")) as api:
        assert await api.read() == Lease("them", 15, "7")
    assert server.requests[0].path.endswith("/namespaces/elsewhere/leases/ours")
