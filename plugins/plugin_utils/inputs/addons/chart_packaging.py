"""Packaging a chart's folder. The dependencies that it lacks are added to a copy, so the folder stays as it is."""

from __future__ import annotations

import shutil
from pathlib import Path
from typing import Any

from ....module_utils.errors import SlipwayError
from . import chart_archives, chart_pulling, forms
from .helm import Helm
from .sources import Sources


def package(folder: Path, sources: Sources, warnings: list[str], within: tuple[Path, ...] = ()) -> Path:
    """`within` are the charts that depend on this one."""
    folder = folder.resolve()
    if folder in within:
        raise SlipwayError(f"{folder} depends on itself")
    if not (folder / "Chart.yaml").is_file():
        raise SlipwayError("it is not a chart's folder: it has no Chart.yaml")
    helm, whole = Helm(sources.tools.program("helm").source, sources.new_folder()), folder
    if lacking := _lacking(folder):
        whole = helm.home / "copy" / folder.name
        sources.copy(folder, whole, keeps_links=False)
        (whole / "charts").mkdir(exist_ok=True)
        for number, dependency in enumerate(lacking):
            try:
                archive = _fetched(dependency, sources, warnings, (*within, folder))
            except SlipwayError as error:
                raise SlipwayError(f"its dependency {dependency[0]}: {error}") from None
            shutil.copyfile(archive, whole / "charts" / f"fetched-{number}.tgz")
    try:
        helm.run("package", whole, f"--destination={helm.home}")
    except SlipwayError as error:
        raise SlipwayError(f"Helm says: {error}") from None
    return next(helm.home.glob("*.tgz"))


def _lacking(folder: Path) -> list[tuple[str, str, str]]:
    """The name, repository and version of each. Chart.lock decides among the versions of a range."""
    present = set()
    for path in folder.glob("charts/[!._]*"):
        if path.suffix == ".tgz":
            present.add(chart_archives.read(path).metadata.get("name"))
        elif (path / "Chart.yaml").is_file():
            present.add(_described(path / "Chart.yaml").get("name"))
    locked = {each[:2]: each for each in _dependencies(folder / "Chart.lock")}
    wanted = (each for each in _dependencies(folder / "Chart.yaml") if each[0] not in present)
    return list(dict.fromkeys(each if _is_exact(each[2]) else locked.get(each[:2], each) for each in wanted))


def _is_exact(version: str) -> bool:
    return bool(forms.VERSION.fullmatch(version)) and version.count(".") > 1


def _described(file: Path) -> dict[str, Any]:
    return chart_archives.description(file.read_bytes(), file.name) if file.is_file() else {}


def _dependencies(file: Path) -> list[tuple[str, str, str]]:
    """Helm itself says what is wrong with any others."""
    listed = _described(file).get("dependencies")
    return [
        (str(each["name"]), str(each.get("repository", "")), str(each.get("version", "")))
        for each in (listed if isinstance(listed, list) else ())
        if isinstance(each, dict) and each.get("name")
    ]


def _fetched(dependency: tuple[str, str, str], sources: Sources, warnings: list[str], within: tuple[Path, ...]) -> Path:
    name, repository, version = dependency
    if repository.startswith("file://"):
        return package(within[-1] / repository.removeprefix("file://"), sources, warnings, within)
    if "://" not in repository:
        raise SlipwayError("it is not in charts/, and its 'repository' is no URL; run 'helm dependency build'")
    return chart_pulling.pull(forms.remote(repository, name, version, {}), "", sources, warnings)
