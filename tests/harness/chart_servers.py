"""Charts, and the real servers that they come from: a repository over HTTP, and Debian's registry."""

import base64
import contextlib
import functools
import hashlib
import http.server
import json
import socket
import ssl
import subprocess
import threading

import yaml
from labkit import debian, upstream
from labkit.cache import cached

from harness.lab import ROOT, call, eventually

USER, PASSWORD = "puller", 'pa"ss $word\\'


def write(folder, files):
    """A map or a list is written as YAML."""
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        text = content if isinstance(content, str | bytes) else yaml.safe_dump(content)
        (folder / name).write_bytes(text if isinstance(text, bytes) else text.encode())
    return folder


def chart(folder, files, version="1.0.0", **metadata):
    """It has the name of its folder."""
    return write(
        folder, {"Chart.yaml": {"apiVersion": "v2", "name": folder.name, "version": version, **metadata}, **files}
    )


def helm(*words):
    return call(str(upstream.fetch_tool("helm") / "helm"), *map(str, words)).stdout


def package(folder, destination):
    helm("package", folder, "--destination", destination)
    described = yaml.safe_load((folder / "Chart.yaml").read_text())
    return destination / f"{described['name']}-{described['version']}.tgz"


def publish(repository, *folders):
    for folder in folders:
        package(folder, repository)
    helm("repo", "index", repository)
    return repository


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as free:
        return free.getsockname()[1]


@contextlib.contextmanager
def web_server(folder, has_login=False, certificate=None, port=0):
    """On loopback. `certificate` is a path without `.crt` and `.key`. Gives its URL."""
    login = "Basic " + base64.b64encode(f"{USER}:{PASSWORD}".encode()).decode()

    class Handler(http.server.SimpleHTTPRequestHandler):
        def do_GET(self):
            if has_login and self.headers["Authorization"] != login:
                self.send_response(401)
                self.send_header("WWW-Authenticate", 'Basic realm="tests"')
                self.end_headers()
            else:
                super().do_GET()

        def log_message(self, *_arguments):
            pass

    with http.server.ThreadingHTTPServer(("127.0.0.1", port), functools.partial(Handler, directory=folder)) as server:
        if certificate:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(f"{certificate}.crt", f"{certificate}.key")
            server.socket = context.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield f"http{'s' * bool(certificate)}://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


class Registry:
    """It wants USER and PASSWORD. `prefix` is the command that runs a program in its network."""

    def __init__(self, folder, address, certificate=None, prefix=()):
        self.address, self._folder, self._certificate, self._prefix = address, folder, certificate, prefix
        self._logins = folder / "logins.json"
        login = base64.b64encode(f"{USER}:{PASSWORD}".encode()).decode()
        hashed = call("perl", "-e", "print crypt(<STDIN>, q($2b$04$abcdefghijklmnopqrstuu))", stdin=PASSWORD).stdout
        tls = {"tls": {"certificate": f"{certificate}.crt", "key": f"{certificate}.key"}} if certificate else {}
        settings = {
            "version": 0.1,
            "storage": {"filesystem": {"rootdirectory": str(folder / "data")}},
            "http": {"addr": address, **tls},
            "auth": {"htpasswd": {"realm": "tests", "path": str(folder / "passwords")}},
        }
        logins = json.dumps({"auths": {address: {"auth": login}}})
        write(folder, {"config.yml": settings, "passwords": f"{USER}:{hashed}\n", self._logins.name: logins})

    @contextlib.contextmanager
    def running(self):
        command, log = [*self._prefix, _registry_program(), "serve", self._folder / "config.yml"], self._folder / "log"
        with log.open("w") as output, subprocess.Popen(command, cwd=ROOT, stdout=output, stderr=output) as server:
            try:
                eventually(self.is_listening, "the registry listens", 30)
                yield self
            finally:
                server.terminate()

    def is_listening(self):
        return bool(self._run("ss", "-Hltn", f"sport = {self.address.rpartition(':')[2]}").stdout)

    def push_chart(self, archive, path="charts"):
        """Returns the digest of its manifest."""
        way = "--insecure-skip-tls-verify" if self._certificate else "--plain-http"
        push = [upstream.fetch_tool("helm") / "helm", "push", archive, f"oci://{self.address}/{path}", way]
        done = self._run(*push, f"--registry-config={self._logins}")
        return (done.stdout + done.stderr).partition("Digest: ")[2].split()[0]

    def push_image(self, archive, name):
        """Returns the digest of its manifest."""
        access = ["--dest-tls-verify=false", f"--dest-authfile={self._logins}", f"--digestfile={self._folder}/digest"]
        self._run("skopeo", "copy", *access, f"oci-archive:{archive}", f"docker://{self.address}/{name}")
        return (self._folder / "digest").read_text()

    def push_index(self, name, digest):
        """Puts an image into a list for several architectures, as published images are. Returns that list's digest."""
        kind = "application/vnd.oci.image"
        url = f"http{'s' * bool(self._certificate)}://{self.address}/v2/{name}/manifests"
        curl = ["curl", "--fail", "--silent", "--insecure", "--noproxy", "*", "--user", f"{USER}:{PASSWORD}"]
        size = len(self._run(*curl, "--header", f"Accept: {kind}.manifest.v1+json", f"{url}/{digest}").stdout)
        image = {"mediaType": f"{kind}.manifest.v1+json", "digest": digest, "size": size}
        listed = [{**image, "platform": {"os": "linux", "architecture": each}} for each in ("arm64", "amd64")]
        index = json.dumps({"schemaVersion": 2, "mediaType": f"{kind}.index.v1+json", "manifests": listed})
        put = ["--request", "PUT", "--header", f"Content-Type: {kind}.index.v1+json", "--data-binary", index]
        self._run(*curl, *put, f"{url}/list")
        return f"sha256:{hashlib.sha256(index.encode()).hexdigest()}"

    def _run(self, *command):
        return call(*self._prefix, *map(str, command))


def _registry_program():
    (archive,) = (debian.fetch() / "repository").glob("docker-registry_*.deb")
    folder = cached("registry", archive.name, lambda folder: call("dpkg-deb", "--extract", str(archive), str(folder)))
    return folder / "usr/bin/docker-registry"


def git_repository(folder, files, tag="v1"):
    """Returns its URL, as kustomize takes one."""
    write(folder, files)
    identity = ["-c", "user.name=Tests", "-c", "user.email=tests@example.test"]
    for words in (["init", "--quiet"], ["add", "."], ["commit", "--quiet", "--message=Add"], ["tag", tag]):
        call("git", "-C", str(folder), *identity, *words)
    return f"file://{folder}"
