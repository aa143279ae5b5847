"""The playbook ssh_config, and the manual's recipe for synchronize."""

import re
import subprocess
from pathlib import Path

import yaml

from lab.keys import make_key
from support.ansible import COLLECTION, playbook
from support.modules import vm, writes

MANUAL = (Path(__file__).parents[2] / "docs/how-to/ssh-config.md").read_text()
RECIPE = yaml.safe_load(re.search(r"```yaml\n(.*?)```", MANUAL, re.DOTALL)[1])
WRITE = f"{COLLECTION}.ssh_config"


def ssh(config, host, command="uname -n"):
    argv = ["ssh", "-F", config, "-o", "BatchMode=yes", host, command]
    done = subprocess.run(argv, stdin=subprocess.DEVNULL, capture_output=True, text=True, check=False)
    return done.stdout.strip() or done.stderr


def hosts_in(config):
    return re.findall(r"^Host (?!drawbridge-)(\S+)", config.read_text(), re.MULTILINE)


def test_from_up_to_synchronize_and_through_the_fleets_changes(lab, tmp_path):
    config, keys = tmp_path / "fleet.conf", tmp_path / ".fleet.conf.known_hosts"
    (tmp_path / "site/css").mkdir(parents=True)
    (tmp_path / "site/css/a.css").write_text("copied")
    login = {"user": "ops", "ssh_keys": [lab.env["LAB_SSH_PUBLIC_KEY"]]}
    declared = {"provision_vm": {"clone": "debian-13", "cloud_init": login}}
    hosts = {"web1": declared, "db1": declared, "gone": declared, "no-guest": {}}
    shared = {"provision_owner": "lab", "ssh_config_file": str(config), "ansible_python_interpreter": "auto_silent"}
    fleet = {"all": {"vars": shared, "hosts": hosts, "children": {"web": {"hosts": {"web1": {}}}}}}
    site = tmp_path / "site.yml"
    site.write_text(yaml.safe_dump([{"import_playbook": f"{COLLECTION}.up"}, *RECIPE]))
    # As AWX has it.
    env = lab.env | {"ANSIBLE_HOST_KEY_CHECKING": "False"}
    done = playbook(env, site, inventory=fleet)
    assert done.rc == 0, done.output
    assert ssh(config, "web1", "cat site/css/a.css") == "copied"
    assert (hosts_in(config), config.stat().st_mode & 0o777) == (["web1", "db1", "gone"], 0o600)
    assert lab.env["PROXMOX_TOKEN_SECRET"] not in config.read_text()

    # The user's config includes the file, web1 moves, db1 is stopped, one host leaves, and one cannot be looked up.
    own = Path(lab.env["PROXMOX_SSH_CONFIG"])
    own.write_text(f'Include "{config}"\n{own.read_text()}')
    waits = {"wait_for_address": "auto", "wait_for_cloud_init": True}
    vm(lab, name="web1", nics=[{"slot": "net0", "ip": "127.20.0.77/16"}], state="restarted", **waits)
    vm(lab, name="db1", state="stopped")
    del hosts["gone"]
    hosts |= {"unmade": declared, "broken": {"provision_vm": "{{ undefined }}"}}
    before, mark = config.read_text(), len(lab.requests())
    dry = playbook(env, WRITE, "--check", "--diff", "--limit", "web1", inventory=fleet)
    assert ("+  HostName 127.20.0.77" in dry.output, config.read_text()) == (True, before), dry.output
    assert "db1: kept as before" in dry.output
    done = playbook(env, WRITE, inventory=fleet)
    assert [(each["hosts"], each["code"]) for each in done.artifacts["drawbridge_failures"]] == [
        (["broken"], "invalid_option")
    ]
    assert (hosts_in(config), ssh(own, "web1")) == (["web1", "db1"], "web1"), done.output
    assert writes(lab, mark) == []

    # The recipe alone, with another key for the guest.
    keys.write_text(re.sub(r"(?m)^web1 .*", f"web1 {make_key('other').public}", keys.read_text()))
    site.write_text(yaml.safe_dump(RECIPE[1:]))
    logins = len(lab.logins())
    assert "Host key verification failed" in playbook(env, site, inventory=fleet).output
    assert "web1" not in [login["host"] for login in lab.logins()[logins:]]
