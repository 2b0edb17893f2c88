"""The .deb and the tarball, each in a minimal system that debootstrap makes. That takes root and a mirror."""

import os
import platform
import re
import shutil
import subprocess
import tarfile
from pathlib import Path

import pytest

ANSWER = "-m /model -p hello -n 3 -l 40+99"
SMALL_MODEL = "sentence-transformers/all-MiniLM-L6-v2"
# A machine behind a proxy or with authorities of its own needs these inside too.
NETWORK_VARIABLES = re.compile(r"\w+_proxy|HF_ENDPOINT", re.IGNORECASE)
NETWORK_FILES = ["/etc/resolv.conf", "/etc/hosts"]
AUTHORITIES = "/etc/ssl/certs/ca-certificates.crt"


class System:
    def __init__(self, root: Path):
        self.root = root

    def run(self, script: str, status: int = 0) -> str:
        """In namespaces of its own, so that no mount or process outlives it."""
        variables = {name: value for name, value in os.environ.items() if NETWORK_VARIABLES.fullmatch(name)}
        variables |= {"PATH": "/usr/sbin:/usr/bin:/sbin:/bin", "HOME": "/root", "DEBIAN_FRONTEND": "noninteractive"}
        enter = 'mount -t proc proc "$0/proc"; mount --rbind /dev "$0/dev"; exec chroot "$0" bash -ec "$1"'
        command = ["unshare", "--mount", "--pid", "--kill-child", "sh", "-ec", enter, self.root, script]
        done = subprocess.run(command, input="", capture_output=True, text=True, env=variables, check=False)
        assert done.returncode == status, done.stdout + done.stderr
        return done.stdout if status == 0 else done.stderr

    def files_of_puna(self) -> list[str]:
        return self.run("find /etc /usr /var -name '*puna*'").splitlines()


@pytest.fixture(scope="module")
def pristine_root(tmp_path_factory):
    if os.geteuid() != 0:
        pytest.skip("debootstrap needs root")
    root = tmp_path_factory.mktemp("pristine")
    root.chmod(0o755)
    suite = platform.freedesktop_os_release()["VERSION_CODENAME"]
    subprocess.run(["debootstrap", "--variant=minbase", suite, root], check=True)
    for name in NETWORK_FILES:
        shutil.copy(name, root / "etc")
    yield root
    shutil.rmtree(root)


@pytest.fixture
def system(pristine_root, tiny_model, tmp_path):
    root = tmp_path / "root"
    subprocess.run(["cp", "-a", pristine_root, root], check=True)
    shutil.copytree(tiny_model, root / "model")
    yield System(root)
    shutil.rmtree(root)


@pytest.fixture
def deb(build_folder) -> Path:
    [path] = build_folder.glob("packages/*.deb")
    return path


@pytest.fixture
def tarball(build_folder) -> Path:
    [path] = build_folder.glob("packages/*.tar.gz")
    return path


def test_lintian_accepts_the_deb(deb):
    subprocess.run(["lintian", "--allow-root", "--fail-on", "error,warning", deb], check=True)


def test_the_deb_installs_runs_a_model_and_purges(system, deb):
    shutil.copy(deb, system.root / "package.deb")
    system.run("apt-get -o Acquire::Check-Date=false update; apt-get install -y --no-install-recommends /package.deb")
    assert system.run(f"puna run {ANSWER}") == system.run(f"/usr/lib/puna/bin/llama-cli {ANSWER}") == "III\n"
    assert system.run(f"setpriv --reuid puna --regid puna --init-groups puna run {ANSWER}") == "III\n"
    assert set(system.run("id -Gn puna").split()) == {"puna", "video", "render"}
    assert system.run("dpkg --verify puna; find /usr/bin -name 'llama-*'") == ""
    files = system.files_of_puna()
    assert "/etc/default/puna" in files and not [name for name in files if name.startswith("/etc/systemd")]
    system.run("apt-get purge -y puna")
    assert system.files_of_puna() == []


def test_the_tarball_runs_and_downloads_from_any_folder(system, tarball):
    shutil.copy(tarball, system.root / "package.tar.gz")
    system.run("mkdir '/my programs'; tar -xf /package.tar.gz -C '/my programs' --strip-components=1")
    system.run("ln -s '/my programs/bin/puna' /usr/local/bin")
    assert system.run(f"/usr/local/bin/puna run {ANSWER}") == "III\n"
    assert system.run(f"'/my programs/lib/puna/bin/llama-cli' {ANSWER}") == "III\n"
    needed = system.run("find '/my programs' -type f -name '*.so*' -exec ldd {} +")
    assert "libcurl" in needed and "not found" not in needed

    embed = f"/usr/local/bin/puna embed {SMALL_MODEL} hello"
    assert "certificate" in system.run(embed, status=1)
    shutil.copy(AUTHORITIES, system.root / "authorities")
    assert len(system.run(f"SSL_CERT_FILE=/authorities {embed}").split()) == 384
    system.run(f"install -D /authorities {AUTHORITIES}; /usr/local/bin/puna pull {SMALL_MODEL}")


def test_each_bundled_library_has_its_notice(tarball):
    with tarfile.open(tarball) as archive:
        files = {member.name.partition("/")[2]: member for member in archive if member.isfile()}
        sources = archive.extractfile(files["share/doc/puna/notices/sources.txt"]).read().decode()
    packages = dict(line.split()[:2] for line in sources.splitlines())
    assert packages.keys() == {Path(name).name for name in files if name.startswith("lib/puna/libraries/")}
    assert "libcurl.so.4" in packages and "libc.so.6" not in packages
    assert all(files[f"share/doc/puna/notices/{package}"].size > 0 for package in packages.values())
