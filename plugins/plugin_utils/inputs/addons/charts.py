"""A chart's entry becomes an archive that is known to render with its values."""

from __future__ import annotations

import contextlib
import shutil
from pathlib import Path

from ....module_utils.errors import SlipwayError
from .. import manifests
from . import chart_archives, chart_packaging, chart_pulling, chart_rendering, forms
from .chart_archives import Archive
from .chart_values import Values
from .forms import ChartForm, Remote
from .helm import Helm
from .model import Chart
from .sources import Sources


def prepare(
    position: int, name: str, form: ChartForm, values: Values, kubernetes: str, sources: Sources, warnings: list[str]
) -> Chart:
    """Without a `name`, the release has the chart's."""
    home = sources.new_folder()
    archive = _archive(form, home / "chart.tgz", sources, warnings)
    helm = Helm(sources.tools.program("helm").source, home)
    chart_name, version = str(archive.metadata.get("name", "")), str(archive.metadata.get("version", ""))
    forms.check_release_name(name := name or chart_name)
    arguments = [name, f"--namespace={form.namespace}", *([f"--kube-version={kubernetes}"] if kubernetes else [])]
    objects = chart_rendering.render(helm, archive, values, arguments)
    if sources.is_bundling and objects is not None:
        # Some hooks exist only in an upgrade, and their images are needed then.
        with contextlib.suppress(SlipwayError):
            later = chart_rendering.render(helm, archive, values, [*arguments, "--is-upgrade"]) or []
            objects += [body for body in later if body not in objects]
    rendered = objects
    if rendered is None:
        bare = chart_rendering.without_templates(archive, helm.home / "bare.tgz")
        rendered = chart_rendering.render(helm, bare, values, arguments)
    crds = chart_rendering.crds(archive, rendered)
    return Chart(
        position=position,
        name=name,
        namespace=form.namespace,
        archive=archive.path,
        digest=archive.digest,
        chart_name=chart_name,
        version=version,
        values=values.merged,
        secrets=values.secrets,
        secret_paths=values.secret_paths,
        wait=form.wait,
        timeout=form.timeout,
        take_over=form.take_over,
        objects=objects and [body for body in objects if body not in crds],
        crds=crds,
    )


def _archive(form: ChartForm, target: Path, sources: Sources, warnings: list[str]) -> Archive:
    """A copy, so that what is installed is what was checked."""
    source = form.source
    where = source if isinstance(source, Remote) else manifests.shown(source)
    try:
        if isinstance(source, Remote):
            shutil.copyfile(chart_pulling.pull(source, form.checksum, sources, warnings), target)
        elif manifests.URL.match(source):
            target.write_bytes(manifests.verified(sources.fetch(source, bool(form.checksum)), form.checksum))
        else:
            where = str(path := manifests.located(source, sources.locate))
            shutil.copyfile(_local(path, form, sources, warnings), target)
        archive = chart_archives.read(target)
        found = str(archive.metadata.get("version", ""))
        if form.version and found.removeprefix("v") != form.version.removeprefix("v"):
            raise SlipwayError(f"it has the version {found}, but 'version' is {form.version}")
    except SlipwayError as error:
        raise SlipwayError(f"{where}: {error}") from None
    return archive


def _local(path: Path, form: ChartForm, sources: Sources, warnings: list[str]) -> Path:
    if path.is_dir():
        if form.checksum:
            raise SlipwayError("it is a folder, which has no checksum")
        return chart_packaging.package(path, sources, warnings)
    if not path.is_file():
        raise SlipwayError("there is no such folder or archive; for a chart in a repository, give its URL as 'repo'")
    chart_pulling.verify(path, form.checksum)
    return path
