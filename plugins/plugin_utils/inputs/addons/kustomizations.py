"""A kustomization's entry becomes the text of a manifest."""

from __future__ import annotations

from ....module_utils.errors import SlipwayError
from .. import manifests
from . import kustomize, remote_bases
from .sources import Sources


def build(source: str, sources: Sources) -> bytes:
    """`source` is a folder, its kustomization file, or a URL as kustomize takes them."""
    folder = manifests.located(source, sources.locate)
    is_remote = remote_bases.REMOTE.match(source) and not folder.exists()
    where = kustomize.without_logins(source) if is_remote else folder
    top = sources.new_folder()
    try:
        if is_remote:
            folder = remote_bases.wrapping(source, "resources", sources)
        elif folder.name in kustomize.FILE_NAMES and folder.is_file():
            folder = folder.parent
        elif not folder.is_dir():
            raise SlipwayError("give the folder that has kustomization.yaml" if folder.exists() else "no such folder")
        if sources.bundle or sources.is_bundling:
            folder = remote_bases.localized(folder, top, sources)
        return kustomize.run(sources, "build", folder)
    except SlipwayError as error:
        raise SlipwayError(f"{where}: {str(error).replace(str(top), '')}") from None
