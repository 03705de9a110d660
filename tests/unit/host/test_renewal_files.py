import subprocess

from ansible_collections.slipway.k8s.plugins.module_utils.components import renewal
from ansible_collections.slipway.k8s.plugins.module_utils.host.system import files


def test_the_service_has_all_of_its_code(tmp_path):
    """It gets as far as its settings, which are spoiled so that it does nothing to this machine."""
    (component,) = renewal.components(renewal.Spec("w1", True, 86400, [], ["https://x"]))
    for file in component.files:
        files.write(f"{tmp_path}{file.path}", file.content, 0o644)
    *python, folder, config = component.unit.commands[0]
    files.write(f"{tmp_path}{config}", '{"spoiled": 1}', 0o644)
    command = [*python, f"{tmp_path}{folder}", f"{tmp_path}{config}"]
    complaint = subprocess.run(command, capture_output=True, text=True, check=False, timeout=60).stderr
    assert "unexpected keyword argument 'spoiled'" in complaint
