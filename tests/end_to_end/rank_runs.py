"""Starting puna under mpirun, on this host or on two that are network namespaces."""

import os
import subprocess
from contextlib import ExitStack, contextmanager
from pathlib import Path

import pytest
from server_runs import Server, eventually

MPIRUN = ("mpirun", "--allow-run-as-root", "--oversubscribe", "--bind-to", "none")
ADDRESSES = ("192.0.2.1", "192.0.2.2")


def mpirun(ranks: int) -> tuple[str, ...]:
    return (*MPIRUN, "--mca", "btl", "self,vader", "--mca", "oob_tcp_if_include", "lo", "-np", str(ranks))


def finish(*command, **options) -> subprocess.CompletedProcess:
    """The time is only a bound for a job that hangs."""
    options = {"input": "", "capture_output": True, "text": True, "errors": "replace", "timeout": 300} | options
    return subprocess.run(list(map(str, command)), check=False, **options)


def is_running(process: int) -> bool:
    try:
        return Path(f"/proc/{process}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    except (FileNotFoundError, ProcessLookupError):
        return False


class RankServer(Server):
    def __init__(self, puna: Path, ranks: int, *arguments):
        super().__init__(puna, *arguments, launcher=mpirun(ranks))
        tasks = Path(f"/proc/{self.process.pid}/task")
        children = [int(child) for path in tasks.glob("*/children") for child in path.read_text().split()]
        self.ranks = sorted(children, key=self.rank_of)
        assert len(self.ranks) == ranks

    @staticmethod
    def rank_of(process: int) -> int:
        return int(Path(f"/proc/{process}/environ").read_text().split("OMPI_COMM_WORLD_RANK=")[1].split("\0")[0])

    def wait_for_the_end(self) -> int:
        self.session.close()
        status = self.process.wait(120)
        eventually(lambda: not any(map(is_running, self.ranks)))
        return status


@contextmanager
def two_hosts(folder: Path):
    """Gives the start of a command for a rank on each, and the name of the second. They reach only each other."""
    names = [f"puna-{os.getpid()}-{index}" for index in range(2)]
    with ExitStack() as stack:
        for name in names:
            if (made := finish("ip", "netns", "add", name)).returncode != 0:
                pytest.skip(f"this user cannot make network namespaces: {made.stderr}")
            stack.callback(finish, "ip", "netns", "delete", name)
        steps = [f"-n {names[0]} link add wire type veth peer wire netns {names[1]}"]
        for name, address in zip(names, ADDRESSES, strict=True):
            steps += [f"-n {name} address add {address}/24 dev wire"]
            steps += [f"-n {name} link set {device} up" for device in ("lo", "wire")]
        for step in steps:
            subprocess.run(["ip", *step.split()], check=True)
        # mpirun calls this in place of ssh. Under its own name, the second host has its own session folder.
        agent = folder / "enter"
        agent.write_text(f'#!/bin/sh\nshift\nexec ip netns exec {names[1]} unshare --uts sh -c "hostname second; $*"\n')
        agent.chmod(0o755)
        settings = ("--mca", "plm_rsh_agent", agent, "--mca", "btl", "self,tcp", "--host", ",".join(ADDRESSES))
        yield ("ip", "netns", "exec", names[0], *MPIRUN, *settings, "-np", "2"), names[1]
