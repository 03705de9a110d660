"""Builds the tarball, and runs galaxy-importer and the checkers of `ansible-test sanity` on it.

ansible-test cannot set itself up without the internet, so its checkers are called as it would call them.
Arguments, if any, name the checks to run.
"""

import functools
import json
import os
import re
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

import ansible_test

ROOT = Path(__file__).parents[2]
UTILITIES = Path(ansible_test.__path__[0], "_util")
CHECKERS = UTILITIES / "controller/sanity"
COLLECTION = "ansible_collections/slipway/k8s"
HOST_CODE = ("plugins/modules/", "plugins/module_utils/")
# Folder -> the type under which validate-modules takes it. It takes no tests or filters.
VALIDATED = {"modules": "module", "callback": "callback", "connection": "connection", "lookup": "lookup"}

Findings = Iterator[str]


class Installed:
    """The collection as its users get it."""

    def __init__(self, scratch: Path) -> None:
        self.scratch, self.folder = scratch, scratch / COLLECTION
        self.env = {
            **os.environ,
            "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
            "PYTHONPATH": os.pathsep.join(map(str, [scratch, CHECKERS / "pylint/plugins"])),
            "PYTHONDONTWRITEBYTECODE": "1",
            "PYLINTHOME": str(scratch / "pylint"),
            "ANSIBLE_COLLECTIONS_PATH": str(scratch),
            "ANSIBLE_TEST_MODULES_PATH": f"{self.folder}/plugins/modules/",
            "ANSIBLE_TEST_MODULE_UTILS_PATH": f"{self.folder}/plugins/module_utils/",
            "GALAXY_IMPORTER_ANSIBLE_LOCAL_TMP": str(scratch / "importer"),
        }
        self._galaxy("build", ROOT)
        (self.tarball,) = scratch.glob("*.tar.gz")
        self._galaxy("install", "--offline", self.tarball)
        self.version = json.loads((self.folder / "MANIFEST.json").read_text())["collection_info"]["version"]
        self.paths = sorted(str(path.relative_to(self.folder)) for path in self.folder.rglob("*") if path.is_file())

    def _galaxy(self, *arguments: object) -> None:
        command = [sys.executable, "-m", "ansible", "galaxy", "collection", *map(str, arguments)]
        done = subprocess.run(
            command, cwd=self.scratch, env=self.env, input="", capture_output=True, text=True, check=False
        )
        if done.returncode:
            sys.exit(f"ansible-galaxy failed:\n{done.stdout}{done.stderr}")

    def files(self, prefixes: tuple[str, ...] = ("",), suffixes: tuple[str, ...] = (".py",)) -> list[str]:
        return [path for path in self.paths if path.startswith(prefixes) and path.endswith(suffixes)]

    def python(self, *arguments: object, cwd: Path | None = None, given: str = "", **env: str) -> str:
        """What the program prints. Some fail for their findings, but one that fails without any has broken."""
        command = [sys.executable, *map(str, arguments)]
        done = subprocess.run(
            command,
            cwd=cwd or self.folder,
            env=self.env | env,
            input=given,
            capture_output=True,
            text=True,
            check=False,
        )
        if (done.returncode and not done.stdout.strip()) or "Traceback (most recent call last)" in done.stderr:
            sys.exit(f"{' '.join(command[:4])} failed:\n{done.stdout}{done.stderr}")
        return done.stdout


def galaxy_importer(installed: Installed) -> Findings:
    log = installed.python("-m", "galaxy_importer.main", installed.tarball, cwd=installed.scratch)
    yield from re.findall(r"(?m)^.*\b(?:WARNING|ERROR)\b.*", log)
    if "Importer processing completed successfully" not in log:
        yield log


def validate_modules(installed: Installed) -> Findings:
    options = ["--format", "json", "--arg-spec", "--collection", COLLECTION, "--collection-version", installed.version]
    for folder, kind in VALIDATED.items():
        files = installed.files((f"plugins/{folder}/",))
        report = installed.python(CHECKERS / "validate-modules/validate.py", *options, "--plugin-type", kind, *files)
        for path, found in json.loads(report).items():
            yield from (f"{path}: {error['code']}: {error['msg']}" for error in found["errors"])


def imports(installed: Installed) -> Findings:
    """Without side effects, output or warnings. Unlike ansible-test, this leaves third-party libraries in reach."""
    for kind, prefixes in (
        ("module", HOST_CODE),
        ("plugin", tuple(f"plugins/{each}/" for each in ("action", "callback", "connection", "lookup", "test"))),
    ):
        yield from installed.python(
            UTILITIES / "target/sanity/import/importer.py",
            given="\n".join(installed.files(prefixes)),
            SANITY_TEMP_PATH=str(installed.scratch / "import"),
            SANITY_IMPORTER_TYPE=kind,
            SANITY_COLLECTION_FULL_NAME="slipway.k8s",
            SANITY_EXTERNAL_PYTHON=sys.executable,
            SANITY_YAML_TO_JSON=str(UTILITIES / "controller/tools/yaml_to_json.py"),
            ANSIBLE_CONTROLLER_MIN_PYTHON_VERSION="3.11",
        ).splitlines()


def pep8(installed: Installed) -> Findings:
    ignored = re.findall(r"(?m)^[EW]\d+", (CHECKERS / "pep8/current-ignore.txt").read_text())
    options = ["--max-line-length", 160, "--config", os.devnull, "--ignore", ",".join(ignored)]
    yield from installed.python("-m", "pycodestyle", *options, *installed.files()).splitlines()


def pylint(installed: Installed) -> Findings:
    plugins = ",".join(path.stem for path in (CHECKERS / "pylint/plugins").glob("[a-z]*.py"))
    options = ["--rcfile", CHECKERS / "pylint/config/collection.cfg", "--load-plugins", plugins]
    options += ["--collection-name", "slipway.k8s", "--collection-path", installed.folder]
    options += ["--collection-version", installed.version, "--output-format", "json"]
    on_hosts = installed.files(HOST_CODE)
    for version, files in (("3.9", on_hosts), ("3.11", [path for path in installed.files() if path not in on_hosts])):
        for each in json.loads(installed.python("-m", "pylint", *options, "--py-version", version, *files)):
            yield f"{each['path']}:{each['line']}: {each['symbol']}: {each['message']}"


def yamllint(installed: Installed) -> Findings:
    files = [*installed.files(suffixes=(".yml", ".yaml")), *installed.files(("plugins/",))]
    for each in json.loads(installed.python(CHECKERS / "yamllint/yamllinter.py", given="\n".join(files)))["messages"]:
        yield f"{each['path']}:{each['line']}: {each['code']}: {each['message']}"


def code_smell(description: Path, installed: Installed) -> Findings:
    wanted = json.loads(description.read_text())
    files = installed.files(tuple(wanted.get("prefixes", [""])), tuple(wanted.get("extensions", [""])))
    if "files" in wanted:
        files = [path for path in files if Path(path).name in wanted["files"]]
    if wanted.get("text"):
        files = [path for path in files if b"\0" not in (installed.folder / path).read_bytes()]
    if not wanted.get("include_symlinks"):
        files = [path for path in files if not (installed.folder / path).is_symlink()]
    if files:
        yield from installed.python(description.with_suffix(".py"), given="\n".join(files)).splitlines()


CHECKS: dict[str, Callable[[Installed], Findings]] = {
    "validate-modules": validate_modules,
    **{path.stem: functools.partial(code_smell, path) for path in sorted(CHECKERS.glob("code-smell/*.json"))},
    "import": imports,
    "pep8": pep8,
    "yamllint": yamllint,
    "pylint": pylint,
    "galaxy-importer": galaxy_importer,
}


def unexcused(check: str, findings: list[str]) -> list[str]:
    """By the ignore file, in ansible-test's format. An entry that excuses nothing is itself a finding."""
    for entry in Path(__file__).with_name("ignore-2.19.txt").read_text().splitlines():
        path, rule = entry.split()[:2]
        name, _, code = rule.partition(":")
        if name == check:
            left = [each for each in findings if not (each.startswith(f"{path}:") and code in each)]
            findings = left if left != findings else [*left, f"needless in the ignore file: {entry}"]
    return findings


def main(names: list[str]) -> int:
    if unknown := set(names) - set(CHECKS):
        sys.exit(f"No check {', '.join(sorted(unknown))}. There are: {', '.join(CHECKS)}.")
    failed = False
    with tempfile.TemporaryDirectory() as scratch:
        installed = Installed(Path(scratch))
        for name in names or CHECKS:
            findings = unexcused(name, list(CHECKS[name](installed)))
            print(f"{name}: {'FAILED' if findings else 'passed'}", *findings, sep="\n  ", flush=True)
            failed |= bool(findings)
    return int(failed)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
