"""Certificates as an operator makes them, with OpenSSL."""

from harness.lab import call


def make(folder, name, *extensions, issuer=None):
    """`name`.crt and `name`.key. Without an issuer, a root CA."""
    path = folder / name
    path.parent.mkdir(parents=True, exist_ok=True)
    signing = ["-CA", f"{folder / issuer}.crt", "-CAkey", f"{folder / issuer}.key"] if issuer else []
    added = [word for extension in extensions for word in ("-addext", extension)]
    files = ["-keyout", f"{path}.key", "-out", f"{path}.crt"]
    subject = ["-subj", f"/CN={name.replace('/', '-')}", "-days", "3650"]
    call("openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", *subject, *files, *signing, *added)


def make_leaf(folder, name, issuer, *addresses):
    names = ",".join(f"IP:{address}" for address in ("127.0.0.1", *addresses))
    make(folder, name, "basicConstraints=CA:FALSE", f"subjectAltName={names}", issuer=issuer)
