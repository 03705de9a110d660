"""Copies kube-bench's `cfg` folder, and points the copy's CIS benchmark at Slipway's units and files."""

from __future__ import annotations

import argparse
import shutil
from pathlib import Path

import yaml

BENCHMARK = "cis-1.12"
# A check's `tests` say what it demands, and are never touched.
EVIDENCE = ("audit", "audit_config")


def configure(benchmark: Path) -> None:
    ours = yaml.safe_load(Path(__file__).with_name("slipway.yml").read_text())
    commands = {
        name: {key: entry[key] for key in EVIDENCE if key in entry} for entry in ours["checks"] for name in entry["ids"]
    }
    (benchmark / "config.yaml").write_text(yaml.safe_dump(ours["config"]))
    for path in (benchmark / "master.yaml", benchmark / "node.yaml"):
        document = yaml.safe_load(path.read_text())
        for check in (check for group in document["groups"] for check in group["checks"]):
            check.update(commands.get(check["id"], {}))
        path.write_text(yaml.safe_dump(document))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("source", type=Path, help="the folder `cfg` of a kube-bench release")
    parser.add_argument("target", type=Path, help="a new folder")
    arguments = parser.parse_args()
    if not (arguments.source / BENCHMARK).is_dir():
        parser.error(f"{arguments.source} has no folder {BENCHMARK}. Give the folder `cfg` of a newer kube-bench.")
    if arguments.target.exists():
        parser.error(f"{arguments.target} exists already.")
    shutil.copytree(arguments.source, arguments.target)
    configure(arguments.target / BENCHMARK)


if __name__ == "__main__":
    main()
