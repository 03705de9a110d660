"""The real node exporter reads a host's file, and the manual's rules fire on what it serves."""

import re
import subprocess
import time

import pytest
import yaml
from harness import rpms
from harness.lab import eventually
from harness.manual import block_of
from labkit import debian

pytestmark = pytest.mark.full
LAB_OPTIONS = ("--control-plane", "1", "--workers", "0")
EXPORTER = "prometheus-node-exporter"
SCRAPE = 'import urllib.request; print(urllib.request.urlopen("http://127.0.0.1:9100/metrics").read().decode())'
DAY = 86400


@pytest.fixture(scope="module")
def programs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("programs")
    for package in rpms.debs_for(debian.fetch() / "root", EXPORTER, "promtool").glob("prom*.deb"):
        subprocess.run(["dpkg-deb", "--extract", package, folder], check=True)
    return folder / "usr/bin"


def scraped(lab):
    # It would otherwise look again only in a minute.
    lab.ssh("cp1", "rm -f /var/lib/slipway-alerts/slipway.prom; systemctl restart slipway-renewal")

    def samples():
        found = dict(
            re.findall(r"(?m)^((?:slipway|node_textfile)_\S+) (\S+)$", lab.ssh("cp1", f"python3 -c '{SCRAPE}'"))
        )
        return "slipway_renewal_failed" in found and {name: float(value) for name, value in found.items()}

    return eventually(samples, "the exporter serves Slipway's metrics", 30)


def assert_firing(programs, folder, samples, days_later, expected):
    """promtool's clock starts at 0, so the times are moved back, and an hour passes."""
    (folder / "rules.yml").write_text(block_of("alerts", "yaml", "groups:"))
    shift = time.time() + days_later * DAY - 3600
    series = [
        {"series": name, "values": f"{value - shift * ('_seconds' in name):.0f}+0x60"}
        for name, value in samples.items()
    ]
    firing = [{"labels": f'{{alertname="{name}"}}', "value": 1} for name in expected]
    query = {"expr": 'group by (alertname) (ALERTS{alertstate="firing"})', "eval_time": "1h", "exp_samples": firing}
    test = {"rule_files": ["rules.yml"], "tests": [{"input_series": series, "promql_expr_test": [query]}]}
    (folder / "test.yml").write_text(yaml.safe_dump(test))
    done = subprocess.run(
        [programs / "promtool", "test", "rules", folder / "test.yml"], capture_output=True, check=False
    )
    assert not done.returncode, (done.stdout + done.stderr).decode()


def test_a_new_cluster_raises_no_alert_until_it_is_neglected(lab, programs, tmp_path):
    lab.set(backup_command=["test", "!", "-e", "/run/no-backups", "-a", "-e"], backup_plaintext=True)
    lab.set(software_source=str(programs.parent), software=[{"type": "bin", "name": EXPORTER, "dst": "/usr/local/bin"}])
    lab.play("site")
    only = "--web.listen-address=127.0.0.1:9100 --collector.disable-defaults --collector.textfile"
    lab.ssh("cp1", f"systemd-run --uid=nobody {block_of('alerts', 'sh', EXPORTER).strip()} {only}")
    lab.ssh("cp1", "systemctl start slipway-backup")
    samples = scraped(lab)
    assert samples["node_textfile_scrape_error"] == 0
    server = "/etc/kubernetes/pki/apiserver.crt"
    end = lab.ssh("cp1", f'date +%s -d "$(openssl x509 -noout -enddate -in {server} | cut -d= -f2)"')
    assert samples[f'slipway_certificate_end_timestamp_seconds{{path="{server}"}}'] == int(end)
    assert_firing(programs, tmp_path, samples, 0, [])
    neglected = ["SlipwayCertificateEndsSoon", "SlipwayBackupIsOld", "SlipwayHostIsSilent"]
    assert_firing(programs, tmp_path, samples, 340, neglected)


def test_a_failed_backup_raises_one_until_the_next_succeeds(lab, programs, tmp_path):
    lab.ssh("cp1", "touch /run/no-backups; sleep 1; ! systemctl start slipway-backup")
    assert_firing(programs, tmp_path, scraped(lab), 0, ["SlipwayBackupFails"])
    lab.ssh("cp1", "rm /run/no-backups; sleep 1; systemctl start slipway-backup")
    assert_firing(programs, tmp_path, scraped(lab), 0, [])
