"""The Kubernetes manifests: their schema, and what they assume of the server and of the proxy. No cluster runs here."""

import os
import shutil
import signal
import socket
import socketserver
import struct
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from pathlib import Path

import kubernetes_validate
import pytest
import requests
import yaml
from mock_hub import MockHub
from model_runs import FIXTURES
from server_runs import HELLO, events_in, eventually

FOLDER = Path(__file__).resolve().parents[2] / "packaging" / "kubernetes"
# The oldest that pauses before SIGTERM without a feature gate, and the newest that the validator has.
VERSIONS = ["1.30", "1.37"]
MANIFESTS = sorted(
    str(path.relative_to(FOLDER)) for path in FOLDER.rglob("*.yaml") if path.name != "kustomization.yaml"
)
TINY = FIXTURES / "llama"
KEY = "the-key"
# More than the sockets on its way can hold, so it is in progress until its client reads on.
LONG_STREAM = {"prompt": "a", "ignore_eos": True, "n_predict": 500, "n_probs": 272, "n": 2, "stream": True}


def read(name: str) -> list[dict]:
    return list(yaml.safe_load_all((FOLDER / name).read_text()))


def pod_of(deployment: dict) -> dict:
    return deployment["spec"]["template"]["spec"]


def container_of(deployment: dict) -> dict:
    return pod_of(deployment)["containers"][0]


def flag(name: str) -> str:
    arguments = container_of(REPLICAS)["args"]
    return arguments[arguments.index(name) + 1]


REPLICAS, PROXY = read("base/replicas.yaml")[0], read("base/proxy.yaml")[0]


@pytest.mark.parametrize("version", VERSIONS)
@pytest.mark.parametrize("name", MANIFESTS)
def test_manifests_follow_the_schema(name, version):
    assert {kubernetes_validate.validate(item, version, strict=True) for item in read(name)} == {version}


def test_a_misspelt_field_fails():
    deployment = read("base/replicas.yaml")[0]
    container_of(deployment)["readynessProbe"] = container_of(deployment).pop("readinessProbe")
    with pytest.raises(kubernetes_validate.ValidationError, match="'readynessProbe' was unexpected"):
        kubernetes_validate.validate(deployment, VERSIONS[-1], strict=True)


@pytest.mark.parametrize("name", ["base/replicas.yaml", "base/proxy.yaml"])
def test_selectors_and_ports_find_their_pods(name):
    """To the schema, these are only strings."""
    deployment, service, budget = read(name)
    labels = deployment["spec"]["template"]["metadata"]["labels"]
    assert service["spec"]["selector"] == labels
    assert deployment["spec"]["selector"] == budget["spec"]["selector"] == {"matchLabels": labels}
    container = container_of(deployment)
    used = {probe["httpGet"]["port"] for field, probe in container.items() if field.endswith("Probe")}
    assert used | {service["spec"]["ports"][0]["targetPort"]} == {port["name"] for port in container["ports"]}


def test_the_proxy_looks_for_the_replicas_where_they_listen():
    service, port = read("base/replicas.yaml")[1], container_of(REPLICAS)["ports"][0]["containerPort"]
    assert (flag("--host"), flag("--port"), service["spec"]["clusterIP"]) == ("0.0.0.0", str(port), "None")
    address = f"{service['metadata']['name']}.$(NAMESPACE).svc.cluster.local:{port}"
    assert {"name": "REPLICAS", "value": address} in container_of(PROXY)["env"]


@pytest.mark.parametrize("deployment", [REPLICAS, PROXY], ids=["replicas", "proxy"])
def test_nothing_is_killed_before_its_requests_have_had_their_time(deployment):
    pause = container_of(deployment)["lifecycle"]["preStop"]["sleep"]["seconds"]
    assert pause + int(flag("--stop-timeout")) < pod_of(deployment)["terminationGracePeriodSeconds"]


@pytest.mark.skipif(not shutil.which("kubectl"), reason="kubectl is not installed")
@pytest.mark.parametrize(("folder", "tag", "cards"), [("base", "cpu", None), ("gpu", "gpu", "1")])
def test_what_kustomize_builds(folder, tag, cards):
    built = list(yaml.safe_load_all(subprocess.check_output(["kubectl", "kustomize", FOLDER / folder])))
    for version in VERSIONS:
        assert {kubernetes_validate.validate(item, version, strict=True) for item in built} == {version}
    named = {(item["kind"], item["metadata"]["name"]): item for item in built}
    container = container_of(named["Deployment", "puna"])
    assert container["image"].endswith(f"/puna:{tag}")
    assert container["resources"]["limits"].get("nvidia.com/gpu") == cards
    assert container["args"] == container_of(REPLICAS)["args"]
    assert ("ConfigMap", container["envFrom"][0]["configMapRef"]["name"]) in named
    assert ("ConfigMap", pod_of(named["Deployment", "puna-proxy"])["volumes"][0]["configMap"]["name"]) in named


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as spare:
        return spare.getsockname()[1]


def call(url: str, body: dict | None = None, headers: dict | None = None, **options) -> requests.Response:
    with requests.Session() as session:
        session.trust_env = False
        method = "GET" if body is None else "POST"
        return session.request(method, url, json=body, headers=headers, timeout=120, **options)


def status_of(url: str) -> int | None:
    with suppress(requests.ConnectionError):
        return call(url).status_code
    return None


class Container:
    """A process in place of one."""

    def __init__(self, command: list, environment: dict, folder: Path, url: str):
        self.url, self.log_path = url, folder / "log"
        with self.log_path.open("w") as log:
            self.process = subprocess.Popen(command, env=environment, stdout=log, stderr=log, cwd=folder)

    def __enter__(self):
        return self

    def __exit__(self, *error):
        self.process.kill()
        self.process.wait()

    @property
    def log(self) -> str:
        return self.log_path.read_text()

    def wait_for(self, url: str, status: int = 200) -> None:
        eventually(lambda: self.process.poll() is not None or status_of(url) == status)
        assert self.process.poll() is None, self.log

    def post(self, path: str, body: dict, headers: dict | None = None, **options) -> requests.Response:
        response = call(self.url + path, body, {"X-Api-Key": KEY} | (headers or {}), **options)
        assert response.status_code == 200, response.text
        return response


@pytest.fixture
def stack():
    with ExitStack() as entered:
        yield entered


@pytest.fixture
def start_replica(puna, tmp_path_factory, stack):
    """With the manifest's arguments and variables alone, but on loopback, and with a folder for each volume."""

    def start(host: str = "127.0.0.1", port: int | None = None, **variables) -> Container:
        folder, port, container = tmp_path_factory.mktemp("pod"), port or free_port(), container_of(REPLICAS)
        local = {flag("--host"): host, flag("--port"): str(port)}
        local |= {mount["mountPath"]: str(folder / mount["name"]) for mount in container["volumeMounts"]}
        settings = read("base/kustomization.yaml")[0]["configMapGenerator"][0]["literals"]
        environment = dict(setting.split("=", 1) for setting in settings)
        for variable in container["env"]:
            if "value" in variable:
                environment[variable["name"]] = local.get(variable["value"], variable["value"])
            elif not variable["valueFrom"]["secretKeyRef"].get("optional"):
                environment[variable["name"]] = KEY
        environment |= {"CUDA_VISIBLE_DEVICES": "", "GGML_VK_VISIBLE_DEVICES": "-1", "LLAMA_ARG_THREADS": "1"}
        if "HF_ENDPOINT" not in variables:
            environment["LLAMA_ARG_MODEL"] = str(TINY)
        # The image's entry point is a link of this name.
        (folder / "llama-server").symlink_to(puna)
        command = [folder / "llama-server", *(local.get(argument, argument) for argument in container["args"])]
        return stack.enter_context(Container(command, environment | variables, folder, f"http://{host}:{port}"))

    return start


def test_probes_fail_during_the_download_and_then_pass_without_a_key(start_replica, stack):
    hub = MockHub()
    stack.callback(hub.close)
    hub.repositories["org/tiny"] = {
        path.name: path.read_bytes() for path in TINY.iterdir() if path.name != "expected.safetensors"
    }
    hub.faults.pause_after = 100
    replica = start_replica(HF_ENDPOINT=hub.url, LLAMA_ARG_MODEL="org/tiny")
    probes = [container_of(REPLICAS)[f"{kind}Probe"] for kind in ("startup", "readiness", "liveness")]
    urls = [replica.url + probe["httpGet"]["path"] for probe in probes]
    eventually(hub.transfers)
    assert [status_of(url) for url in urls] == [503] * 3
    hub.resume.set()
    replica.wait_for(urls[0])
    assert [status_of(url) for url in urls] == [200] * 3
    assert call(replica.url + "/v1/chat/completions", {"messages": HELLO}).status_code == 401
    assert list((replica.log_path.parent / "cache").rglob("model.safetensors"))
    # The web page, under the name of an Ingress.
    page = {"Host": "chat.example", "Origin": "https://chat.example"}
    assert replica.post("/v1/chat/completions", {"messages": HELLO, "max_tokens": 1}, page).json()["choices"]


def assert_whole(stream: requests.Response) -> None:
    ends = [event["tokens_predicted"] for event in events_in(stream.content.decode()) if event["stop"]]
    assert ends == [LONG_STREAM["n_predict"]] * LONG_STREAM["n"]


def test_a_stream_outlives_sigterm(start_replica):
    replica = start_replica()
    replica.wait_for(replica.url + "/health")
    stream = replica.post("/completion", LONG_STREAM, stream=True)
    replica.process.terminate()
    eventually(lambda: "stopping after" in replica.log)
    assert status_of(replica.url + "/health") is None
    assert_whole(stream)
    # Far less than the grace period: a replica goes as soon as it is done.
    assert replica.process.wait(60) == 0


class HeadlessService(socketserver.UDPServer):
    """Answers every DNS question for an IPv4 address with those of the ready replicas."""

    def __init__(self, addresses: list[str]):
        super().__init__(("127.0.0.1", 0), None)
        self.addresses = addresses
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def finish_request(self, request, client_address):
        query = request[0]
        question = query[12 : query.index(0, 12) + 5]
        addresses = self.addresses if question.endswith(b"\0\1\0\1") else []
        head = query[:2] + struct.pack(">5H", 0x8580, 1, len(addresses), 0, 0)
        records = [struct.pack(">3HIH", 0xC00C, 1, 1, 30, 4) + socket.inet_aton(address) for address in addresses]
        self.socket.sendto(head + question + b"".join(records), client_address)


class Cluster:
    """Two replicas behind two proxies, each with a DNS server of its own."""

    def __init__(self, start_replica, folders: list[Path], stack: ExitStack):
        self.start_replica, self.port, self.replicas = start_replica, free_port(), {}
        self.services = [stack.enter_context(HeadlessService([])) for _ in folders]
        for service in self.services:
            stack.callback(service.shutdown)
        self.proxies = [
            stack.enter_context(self.start_proxy(*pair)) for pair in zip(self.services, folders, strict=True)
        ]

    def start_proxy(self, service: HeadlessService, folder: Path) -> Container:
        local = {port["name"]: f"127.0.0.1:{free_port()}" for port in container_of(PROXY)["ports"]}
        changes = {
            f"bind :{port['containerPort']}": f"bind {local[port['name']]}" for port in container_of(PROXY)["ports"]
        }
        changes["parse-resolv-conf"] = f"nameserver test 127.0.0.1:{service.server_address[1]}"
        text = (FOLDER / "base" / "haproxy.cfg").read_text()
        for old, new in changes.items():
            assert old in text
            text = text.replace(old, new)
        (folder / "haproxy.cfg").write_text(text)
        environment = os.environ | {"REPLICAS": f"puna-replicas.test:{self.port}"}
        proxy = Container(["haproxy", "-db", "-f", "haproxy.cfg"], environment, folder, f"http://{local['http']}")
        proxy.alive, proxy.ready = (
            f"http://{local[probe['port']]}{probe['path']}"
            for probe in (container_of(PROXY)[kind]["httpGet"] for kind in ("livenessProbe", "readinessProbe"))
        )
        return proxy

    def add(self, address: str) -> None:
        # The name tells which replica has answered.
        replica = self.replicas[address] = self.start_replica(address, self.port, LLAMA_ARG_ALIAS=address)
        replica.wait_for(replica.url + "/health")

    def publish(self, *addresses: str) -> None:
        for service in self.services:
            service.addresses = addresses
        for proxy in self.proxies:
            eventually(lambda proxy=proxy: set(spread(proxy)) == set(addresses))


def chat(proxy: Container, messages: list[dict] = HELLO, headers: dict | None = None) -> dict:
    return proxy.post("/v1/chat/completions", {"messages": messages, "max_tokens": 1}, headers).json()


def spread(proxy: Container, header: str = "X-Session-Id") -> list[str]:
    """The replica of each of some conversations."""
    proxy.wait_for(proxy.ready)
    return [chat(proxy, headers={header: f"conversation {number}"})["model"] for number in range(24)]


@pytest.fixture
def cluster(start_replica, tmp_path_factory, stack):
    version = subprocess.check_output(["haproxy", "-v"], text=True).split()[2] if shutil.which("haproxy") else "0"
    if int(version.split(".")[0]) < 3:
        pytest.skip("HAProxy 3.0 or later is not installed")
    cluster = Cluster(start_replica, [tmp_path_factory.mktemp("proxy") for _ in range(2)], stack)
    for proxy in cluster.proxies:
        proxy.wait_for(proxy.alive)
        assert status_of(proxy.ready) == 503
    cluster.add("127.0.0.2")
    cluster.add("127.0.0.3")
    # Each proxy meets another replica first, so that they number them differently, as proxies of different ages do.
    for service, address in zip(cluster.services, cluster.replicas, strict=True):
        service.addresses = [address]
    for proxy in cluster.proxies:
        proxy.wait_for(proxy.ready)
    cluster.publish(*cluster.replicas)
    return cluster


def test_both_proxies_keep_a_conversation_on_one_replica(cluster):
    first, second = cluster.proxies
    by_name = spread(first)
    headers = ["X-Session-Id", "X-Session-Affinity", "X-Claude-Code-Session-Id", "Session-Id", "session_id"]
    for header in [*headers, "X-OpenWebUI-Chat-Id"]:
        assert spread(second, header) == by_name, header

    for system in ([], [{"role": "system", "content": "Be brief."}]):
        used = set()
        for number in range(16):
            messages = [*system, {"role": "user", "content": f"Question {number}"}]
            opening = chat(first, messages)
            reply = chat(second, [*messages, {"role": "assistant", "content": "Yes."}, *HELLO])
            assert reply["model"] == opening["model"]
            assert reply["usage"]["prompt_tokens_details"]["cached_tokens"] >= opening["usage"]["prompt_tokens"]
            used.add(reply["model"])
        assert used == set(cluster.replicas)

    def complete(proxy: Container, headers: dict) -> str:
        return proxy.post("/v1/completions", {"prompt": "a", "max_tokens": 1}, headers).json()["model"]

    assert len({complete(proxy, {}) for proxy in cluster.proxies * 4}) == 1
    clients = [{"X-Forwarded-For": f"192.0.2.{number}"} for number in range(16)]
    by_address = [complete(first, client) for client in clients]
    assert set(by_address) == set(cluster.replicas)
    assert [complete(second, client) for client in clients] == by_address


def test_a_rolling_update_loses_no_request(cluster):
    first, second = cluster.proxies
    before = spread(first)
    # A stopping proxy would wait for a connection that is kept alive.
    on_old = {"X-Session-Id": f"conversation {before.index('127.0.0.2')}", "Connection": "close"}
    streams = [proxy.post("/completion", LONG_STREAM, on_old, stream=True) for proxy in cluster.proxies]
    done = threading.Event()

    def keep_asking() -> int:
        count = 0
        while not done.is_set():
            count += len(spread(first))
        return count

    with ThreadPoolExecutor() as pool:
        asking = pool.submit(keep_asking)
        try:
            cluster.add("127.0.0.4")
            # In one answer, so that HAProxy may give the new address the place of the old one.
            cluster.publish("127.0.0.4", "127.0.0.3")
            cluster.replicas["127.0.0.2"].process.terminate()
            assert spread(first) == spread(second)
            second.process.send_signal(signal.SIGUSR1)
            eventually(lambda: "stopping after" in cluster.replicas["127.0.0.2"].log)
            for stream in streams:
                assert_whole(stream)
        finally:
            done.set()
        assert asking.result() > 0
    assert cluster.replicas["127.0.0.2"].process.wait(60) == second.process.wait(60) == 0


def test_a_replica_that_dies_while_in_dns_is_passed_over(cluster):
    cluster.replicas["127.0.0.2"].process.kill()
    cluster.replicas["127.0.0.2"].process.wait()
    assert set(spread(cluster.proxies[0])) == {"127.0.0.3"}
