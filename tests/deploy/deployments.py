"""Reads the files in deploy/ as systemd, Compose and a kubelet would, and gives sandboxes."""

import json
import re
import secrets
import shlex
from collections import defaultdict
from pathlib import PurePosixPath

import yaml

from seeds.protocol.keys import Key
from tests.deploy.sandbox import Sandbox
from tests.support.tools import ROOT

SYSTEMD, COMPOSE, KUBERNETES = (
    ROOT / "deploy" / way for way in ("systemd", "compose", "kubernetes")
)


def read_yaml(path):
    return yaml.safe_load(path.read_text())


def read_unit(name):
    """Every value of each directive."""
    directives = defaultdict(list)
    for key, value in re.findall(r"^(\w+)=(.*)$", (SYSTEMD / name).read_text(), re.MULTILINE):
        directives[key].append(value)
    return dict(directives)


def read_image():
    """The arguments of each instruction in the Dockerfile's last stage."""
    stage = (COMPOSE / "Dockerfile").read_text().rpartition("\nFROM ")[2]
    instructions = defaultdict(list)
    for name, arguments in re.findall(r"^([A-Z]+) (.*)$", stage, re.MULTILINE):
        instructions[name].append(arguments)
    return dict(instructions)


def read_pod(name):
    return read_yaml(KUBERNETES / f"{name}.yaml")["spec"]["template"]["spec"]


def _image_env():
    variables = dict(line.split("=", 1) for line in read_image()["ENV"])
    del variables["PATH"]  # the sandbox takes programs from the tests' own environment
    return variables


class Site:
    """An operator's keys and edits to the settings file, and what is deployed with them."""

    def __init__(self, folder, relay):
        self.folder, self.relay = folder, relay
        self.keys = {f"{name}.key": secrets.token_hex(32) for name in ("requester", "verifier")}
        self.edits = {}
        self.sandboxes = []

    def id_of(self, service):
        return Key(bytes.fromhex(self.keys[f"{service}.key"])).id

    def name_the_issuer(self):
        self.edits |= {"# issuers =": "issuers =", "REQUESTER_ID": self.id_of("requester")}

    def unit(self, name):
        def expand(text):
            return text.replace("%d", credentials).replace("%S", "/var/lib")

        unit, credentials = read_unit(name), f"/run/credentials/{name}"
        box = self._sandbox("127.0.0.1:8000")
        box.argv = shlex.split(expand(unit["ExecStart"][0]))
        box.env = dict(expand(line).split("=", 1) for line in unit["Environment"])
        box.expose(box.argv[-1].rpartition(":")[2])
        box.mount_folder(f"/var/lib/{unit['StateDirectory'][0]}")
        on_host = {f"/etc/anp2-seeds/{n}": text for n, text in self._files(SYSTEMD).items()}
        for credential, source in (line.split(":") for line in unit["LoadCredential"]):
            box.mount_file(f"{credentials}/{credential}", on_host[source])
        return box

    def add_host_files(self, box):
        """What root sees on a systemd host, and a unit does not."""
        for name, text in self._files(SYSTEMD).items():
            box.mount_file(f"/etc/anp2-seeds/{name}", text)
        box.host_config = "/etc/anp2-seeds/seeds.toml"

    def container(self):
        project = read_yaml(COMPOSE / "compose.yaml")
        service, relay = project["services"]["seeds"], project["services"]["relay"]
        box = self._sandbox(f"relay:{relay['environment']['ANP2_PORT']}")
        box.argv = service.get("command") or json.loads(read_image()["CMD"][0])
        box.env = _image_env() | service["environment"]
        box.expose(service["ports"][0].rpartition(":")[2])
        for source, target, *_ in (volume.split(":") for volume in service["volumes"]):
            if source in project["volumes"]:
                box.mount_folder(target)
            else:
                box.mount_file(target, self._files(COMPOSE)[source.removeprefix("./")])
        for secret in service["secrets"]:
            key = self.keys[project["secrets"][secret]["file"].removeprefix("./keys/")]
            box.mount_file(f"/run/secrets/{secret}", key)
        return box

    def pod(self, name):
        return self.pod_of(read_pod(name))

    def pod_of(self, pod):
        """Each call gives a new pod, with empty volumes."""
        (container,) = pod["containers"]
        (generator,) = read_yaml(KUBERNETES / "kustomization.yaml")["configMapGenerator"]
        box = self._sandbox("relay.anp2.svc:8000")
        box.argv = container["command"]
        box.env = _image_env() | {entry["name"]: entry["value"] for entry in container["env"]}
        box.expose(container["ports"][0]["containerPort"])
        volumes = {volume["name"]: volume for volume in pod["volumes"]}
        for mount in container["volumeMounts"]:
            folder = PurePosixPath(mount["mountPath"])
            match volumes[mount["name"]]:
                case {"emptyDir": _}:
                    box.mount_folder(str(folder))
                case {"secret": {"items": items}}:
                    for item in items:
                        box.mount_file(str(folder / item["path"]), self.keys[item["key"]])
                case {"configMap": {"name": wanted}} if wanted.startswith(generator["name"]):
                    for file in generator["files"]:
                        box.mount_file(str(folder / file), self._files(KUBERNETES)[file])
        return box

    def _files(self, way):
        settings = (way / "seeds.toml").read_text()
        for old, new in self.edits.items():
            settings = settings.replace(old, new)
        return self.keys | {"seeds.toml": settings}

    def _sandbox(self, relay_address):
        root = self.folder / f"root-{len(self.sandboxes)}"
        self.sandboxes.append(Sandbox(root, {relay_address: f"127.0.0.1:{self.relay.port}"}))
        return self.sandboxes[-1]
