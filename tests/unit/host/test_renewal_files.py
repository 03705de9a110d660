import subprocess

from ansible_collections.slipway.k8s.plugins.module_utils.components import renewal
from ansible_collections.slipway.k8s.plugins.module_utils.host.system import files


def test_the_service_has_all_of_its_code_and_reads_its_settings(tmp_path):
    (component,) = renewal.components(renewal.Spec("w1", True, 86400, ["/x.crt"], ["https://x"]))
    for file in component.files:
        files.write(f"{tmp_path}{file.path}", file.content, 0o644)
    python, *options, folder, config = component.unit.commands[0]
    script = "import json, sys; sys.path[0:0] = sys.argv[1:2]; from slipway_agent.host.renewal import service; "
    script += "print(service.Settings(**json.load(open(sys.argv[2]))).name)"
    command = [python, *options, "-c", script, f"{tmp_path}{folder}", f"{tmp_path}{config}"]
    assert subprocess.run(command, capture_output=True, text=True, check=True).stdout == "w1\n"
