"""Reads the files in deploy/ as systemd, Compose and a kubelet would, and gives sandboxes."""

import json
import re
import secrets
import shlex
import tomllib
from collections import defaultdict
from pathlib import PurePosixPath

import yaml

from seeds.protocol.events import Key
from tests.deploy.sandbox import Sandbox
from tests.support.tools import ROOT

SYSTEMD, COMPOSE, KUBERNETES = (
    ROOT / "deploy" / way for way in ("systemd", "compose", "kubernetes")
)


def read_yaml(path):
    return yaml.safe_load(path.read_text())


def read_unit(name):
    """Return every value of each directive in the unit."""
    directives = defaultdict(list)
    for key, value in re.findall(r"^(\w+)=(.*)$", (SYSTEMD / name).read_text(), re.MULTILINE):
        directives[key].append(value)
    return dict(directives)


def read_image():
    """Return the arguments of each instruction in the Dockerfile's last stage."""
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
    """Holds an operator's keys and edits to the settings file, and deploys with them."""

    def __init__(self, folder, relay):
        self.folder, self.relay = folder, relay
        self.keys = {f"{name}.key": secrets.token_hex(32) for name in ("requester", "verifier")}
        self.edits = {}
        self.sandboxes = []

    def id_of(self, service):
        return Key(bytes.fromhex(self.keys[f"{service}.key"])).id

    def name_the_issuer(self):
        self.edits |= {"# issuers =": "issuers =", "REQUESTER_ID": self.id_of("requester")}

    def unit(self, name, beside=None):
        """An instance, such as anp2-seeds@main.service, is set up from instance.toml."""
        stem, credentials = name.removesuffix(".service"), f"/run/credentials/{name}"
        instance = stem.partition("@")[2]
        specifiers = {"%d": credentials, "%N": stem, "%i": instance}
        specifiers |= {"%S": "/var/lib", "%C": "/var/cache", "%t": "/run"}
        unit = {
            key: [re.sub("%.", lambda found: specifiers[found[0]], value) for value in values]
            for key, values in read_unit(re.sub(r"@\w+", "@", name)).items()
        }
        box = self._sandbox("127.0.0.1:8000", beside)
        box.argv = shlex.split(unit["ExecStart"][0])
        box.before_start = [*map(shlex.split, unit["ExecStartPre"])]
        box.on_reload = [*map(shlex.split, unit["ExecReload"])]
        box.env = dict(line.split("=", 1) for line in unit["Environment"])
        box.mount_folder(f"/var/lib/{unit['StateDirectory'][0]}")
        box.mount_folder(f"/run/{unit['RuntimeDirectory'][0]}")
        for cache in unit.get("CacheDirectory", ()):
            box.mount_folder(f"/var/cache/{cache}")

        files = self._files(SYSTEMD, "instance.toml" if instance else "seeds.toml")
        listen = tomllib.loads(files["seeds.toml"])["listen"] if instance else box.argv[-1]
        box.expose(listen.rpartition(":")[2])
        folder = PurePosixPath("/etc/anp2-seeds", instance)
        for file, text in files.items():
            box.add_host_file(str(folder / file), text.replace("NAME", instance))
        box.host_config = str(folder / "seeds.toml")
        box.settings_file = box.on_host(box.host_config)
        for credential, source in (line.split(":") for line in unit["LoadCredential"]):
            box.mount_file(f"{credentials}/{credential}", box.on_host(source).read_text())
        return box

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
                # A file that is mounted by itself would not follow an edit.
                assert (COMPOSE / source / "seeds.toml").is_file()
                box.mount_file(f"{target}/seeds.toml", self._files(COMPOSE)["seeds.toml"])
                box.settings_file = box.path(f"{target}/seeds.toml")
        for secret in service["secrets"]:
            key = self.keys[project["secrets"][secret]["file"].removeprefix("./keys/")]
            box.mount_file(f"/run/secrets/{secret}", key)
        return box

    def pod(self, name):
        return self.pod_of(read_pod(name))

    def pod_of(self, pod):
        """Each call gives a new pod, with empty volumes."""
        (container,) = pod["containers"]
        generator, _ = read_yaml(KUBERNETES / "kustomization.yaml")["configMapGenerator"]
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
                case {"configMap": {"name": wanted}} | {
                    "projected": {"sources": [{"configMap": {"name": wanted}}, _]}
                } if wanted.startswith(generator["name"]):
                    for file in generator["files"]:
                        box.mount_file(str(folder / file), self._files(KUBERNETES)[file])
        return box

    def _files(self, way, sample="seeds.toml"):
        settings = (way / sample).read_text()
        for old, new in self.edits.items():
            settings = settings.replace(old, new)
        return self.keys | {"seeds.toml": settings}

    def _sandbox(self, relay_address, beside=None):
        root = self.folder / f"root-{len(self.sandboxes)}"
        addresses = {relay_address: f"127.0.0.1:{self.relay.port}"}
        self.sandboxes.append(Sandbox(root, addresses, beside))
        return self.sandboxes[-1]
