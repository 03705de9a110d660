"""The catalogue for tests: upstream's real sources, and images of the published names around its real programs."""

from ansible_collections.slipway.k8s.plugins.plugin_utils.inputs.addons.catalogue import offer
from labkit import debian, images

from harness import programs

# An entry -> its images -> the program in LAB_PROGRAMS that each starts.
PROGRAMS = {
    "metrics-server": {"registry.k8s.io/metrics-server/metrics-server:v0.8.1": "metrics-server/0.8.1/metrics-server"},
    "local-storage": {
        "docker.io/rancher/local-path-provisioner:v0.0.37": "local-path-provisioner/0.0.37/local-path-provisioner"
    },
    "metallb": {f"quay.io/metallb/{name}:v0.16.1": f"metallb/0.16.1/{name}" for name in ("controller", "speaker")},
    "gateway": {"docker.io/library/traefik:v3.7.11": "traefik/3.7.11/traefik"},
    "cert-manager": {
        f"quay.io/jetstack/cert-manager-{name}:v1.21.1": f"cert-manager/1.21.1/{name}"
        for name in ("controller", "webhook", "cainjector", "startupapicheck", "acmesolver")
    },
}


def add_sources(mirror, name):
    """Each is the repository's archive at the tag."""
    for source in offer.load(name).sources.values():
        archive = programs.file(f"{source.repository.partition('/')[2]}/{source.tag}/source.tar.gz")
        if not (target := mirror / source.location).exists():
            target.parent.mkdir(parents=True)
            target.symlink_to(archive)


def make_images(folder, name):
    """Returns the archives."""
    # Its chart counts on the image's own user.
    user = "65532" if name == "cert-manager" else "0"
    contents = [images.starting(image, programs.file(path), user) for image, path in PROGRAMS[name].items()]
    for image in (each for each in offer.load(name).images if "/busybox:" in each):
        contents.append(images.busybox(debian.fetch() / "unpacked/usr/bin/busybox", image))
    archives = [folder / f"{name}-{number}.tar" for number in range(len(contents))]
    for archive, content in zip(archives, contents, strict=True):
        archive.write_bytes(content)
    return list(map(str, archives))
