"""Fetching the files of a cluster that is to be adopted, and writing them and adopted.yml.

That changes no host, and is what check mode is asked for, so it is done there too.
"""

from __future__ import annotations

import base64
from pathlib import Path

from ...module_utils.errors import SlipwayError
from ..actions.base import Json
from ..actions.carrier import Carrier
from ..importing import adopted


def fetch(run: Carrier, arguments: Json) -> Json:
    folder = adopted.Folder(Path(arguments["folder"]))
    due = [file for file in arguments["files"] if folder.is_due(file["name"], file["digest"])]
    if due:
        run.sealed.put(run.require({"files": due})["contents"], "adopted", run.host)
    return {"changed": False}


def write(run: Carrier, arguments: Json) -> Json:
    folder = adopted.Folder(Path(arguments["folder"]))
    inventory, text = arguments["name"], adopted.text_of(arguments["content"]).encode()
    due = [file for file in arguments["files"] if folder.is_due(file["name"], file["digest"])]
    contents = {file["name"]: base64.b64decode(run.sealed.get("adopted", file["host"])[file["name"]]) for file in due}
    if folder.is_due(inventory, adopted.digest(text)):
        contents[inventory] = text
    try:
        for name, content in contents.items():
            path = folder.put(name, content)
            run.say(f"  wrote {path}")
            if path != folder.path / name:
                run.warn(f"{folder.path / name} has your changes, and stays. What the cluster has now is in {path}.")
    except OSError as error:
        raise SlipwayError(f"The description was not written: {error}. Name another slipway_output_dir.") from None
    return {"changed": bool(contents), "path": str(folder.path / inventory)}
