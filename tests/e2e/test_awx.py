"""The shipped AWX data under the real ansible-runner and awx.awx."""

import re
import subprocess
from concurrent.futures import ThreadPoolExecutor
from importlib.util import find_spec
from pathlib import Path

import pytest
import yaml
from jinja2 import StrictUndefined
from jinja2.sandbox import ImmutableSandboxedEnvironment

from support.ansible import playbook, task
from support.awx_api import awx_api
from support.awx_job import DATA, ROOT, TYPES, Job, launch_variables, sliced
from support.mirror import mirror
from support.modules import guests, writes

API, BASTION, BOTH = "Proxmox VE API", "Proxmox VE bastion", "Proxmox VE API behind a bastion"
PASSPHRASE, ADMIN_PASSWORD = "key {{ phrase }}", "Adm1n {{ secret }} 'x'"


def api_inputs(site):
    env = site.env
    return {
        "host": f"{env['PROXMOX_HOST']}:{env['PROXMOX_PORT']}",
        "token_id": f"{env['PROXMOX_USER']}!{env['PROXMOX_TOKEN_ID']}",
        "token_secret": env["PROXMOX_TOKEN_SECRET"],
        "ca": Path(env["PROXMOX_CA_PATH"]).read_text(),
    }


def ssh_inputs(lab, tmp_path):
    key = tmp_path / "key"
    key.touch(0o600)
    key.write_text(Path(lab.env["PROXMOX_SSH_PRIVATE_KEY_FILE"]).read_text())
    subprocess.run(["ssh-keygen", "-q", "-p", "-a", "1", "-N", PASSPHRASE, "-f", key], check=True, capture_output=True)
    return {
        **({"bastion": lab.env["PROXMOX_BASTION"]} if "PROXMOX_BASTION" in lab.env else {}),
        "private_key": key.read_text(),
        "passphrase": PASSPHRASE,
        "known_hosts": (lab.dir / "ssh/known_hosts").read_text().strip(),
        "node_user": lab.env["PROXMOX_SSH_USER"],
    }


def linux(source):
    cloud_init = {"user": "ops", "user_data": {"fqdn": "{{ inventory_hostname }}.example.com"}}
    return {"provision_owner": "lab", "provision_vm": {"clone": source, "cloud_init": cloud_init}}


def test_a_job_on_a_remote_node_joins_the_domain_with_only_the_shipped_credentials(start_lab, tmp_path):
    lab = start_lab(windows=True)
    api, ssh = api_inputs(lab), ssh_inputs(lab, tmp_path)
    account = {"user": lab.env["LAB_JOIN_USER"], "password": lab.env["LAB_JOIN_PASSWORD"]}
    credentials = {API: api, BASTION: ssh, "Active Directory account": account}
    credentials["Windows administrator"] = {"password": ADMIN_PASSWORD}
    nic = {"slot": "net0", "ip": "127.20.0.21/16", "gateway": "127.20.0.1"}
    windows = {"clone": "windows-2025", "nics": [nic], "cloud_init": {"dns_servers": [lab.env["LAB_DC_ADDRESS"]]}}
    hosts = {
        "web01": linux("debian-13"),
        "app01": {"provision_owner": "lab", "provision_vm": windows, "domain_join_domain": lab.env["LAB_DOMAIN"]},
    }
    inventory = Job(tmp_path / "update", {}).export("declared", fleet={"all": {"hosts": hosts}})

    job = Job(tmp_path / "up", credentials, remote=True)
    up = job.run("up", inventory)
    assert up.rc == 0, up.output
    machines = up.artifacts["drawbridge_machines"]
    assert {host: (each["status"], each["domain"] or None) for host, each in machines.items()} == {
        "web01": ("running", None),
        "app01": ("running", lab.env["LAB_DOMAIN"]),
    }
    assert {host: each["vmid"] for host, each in machines.items()} == {vm["name"]: vm["vmid"] for vm in guests(lab)}
    assert any("web01.example.com" in file.read_text() for file in lab.dir.glob("nodes/*/snippets/*user*"))
    secrets = (api["token_secret"], ssh["private_key"].splitlines()[2], PASSPHRASE, account["password"], "Adm1n")
    assert [secret for secret in secrets if secret in up.events] == []
    assert [file for file in job.home.rglob("*") if file.is_file()] == []

    live = Job(tmp_path / "live", {BOTH: api | ssh}).export("live")
    assert live["proxmox_os_windows"]["hosts"] == ["app01"]
    assert live["_meta"]["hostvars"]["web01"]["proxmox_host_keys"]
    assert str(tmp_path) not in str(live)


def test_four_slices_at_once_give_exactly_the_declared_fleet(start_lab, tmp_path):
    lab = start_lab(direct=True)  # so that the nodes reach the mirror
    lab.cluster.set_timing(task=0.5)
    credentials = {API: api_inputs(lab), BASTION: ssh_inputs(lab, tmp_path)}
    port = re.search(r"^Host \*\n\s+Port (\d+)", Path(lab.env["PROXMOX_SSH_CONFIG"]).read_text(), re.MULTILINE)[1]
    with mirror() as mirror_port, ThreadPoolExecutor(4) as pool:
        templates = {"noble": {"url": f"http://127.0.0.1:{mirror_port}/noble.img"}}
        variables = {"cloud_templates": templates, "proxmox_ssh_port": port, "provision_wait": False, **linux("noble")}
        fleet = {"all": {"vars": variables, "children": {"web": {"hosts": {"web0[1:8]": None}}}}}
        inventory = Job(tmp_path / "update", {}).export("declared", fleet=fleet)

        plan = Job(tmp_path / "plan", credentials).run("plan", sliced(inventory, 0, 4))
        assert (plan.rc, writes(lab)) == (0, []), plan.output
        published = plan.artifacts["drawbridge_plan"]
        assert (published["totals"]["create"], sorted(published["digests"])) == (2, ["web01", "web05"])

        jobs = [Job(tmp_path / f"slice{number}", credentials) for number in range(4)]
        slices = list(pool.map(lambda number: jobs[number].run("up", sliced(inventory, number, 4), number), range(4)))
    assert [each.output for each in slices if each.rc] == []
    expected = [("noble", "stopped"), *((f"web0{number}", "running") for number in range(1, 9))]
    assert sorted((vm["name"], vm["status"]) for vm in guests(lab)) == expected
    done = [
        each["path"].rpartition("/")[2] for each in lab.requests() if (each["method"], each["status"]) == ("POST", 200)
    ]
    assert [done.count(ending) for ending in ("download-url", "qemu", "template")] == [1, 1, 1]
    # AWX lays the slices' artifacts over each other by name.
    artifacts = {name: value for each in slices for name, value in each.artifacts.items()}
    [recipe] = re.findall(r"```yaml\n(machines: .*)\n```", (ROOT / "docs/awx.md").read_text())
    merging = task({}, "ansible.builtin.set_fact", keywords={"vars": artifacts}, **yaml.safe_load(recipe))
    merged = {host: each["vmid"] for host, each in merging["ansible_facts"]["machines"].items()}
    assert merged == {vm["name"]: vm["vmid"] for vm in guests(lab) if vm["name"] != "noble"}

    for answers, left in (({}, 9), ({"confirm": "true"}, 8)):
        down = Job(tmp_path / f"down{left}", credentials).run("down", sliced(inventory, 0, 8), **answers)
        assert (down.rc, len(guests(lab))) == (0, left), down.output


@pytest.mark.skipif(not find_spec("ansible_collections.awx"), reason="This release of ansible does not bundle awx.awx")
def test_the_playbook_loads_the_data_through_awx_awx():
    with awx_api() as awx:
        awx.add("organizations", name="Ops")
        token, both = (awx.add("credentials", name=name)["id"] for name in ("token", "both"))
        settings = {"organization": "Ops", "project_url": "file:///fleet.git", "image": "drawbridge-ee", "slices": 4}
        settings |= {"credentials": ["token"], "inventory_credential": "both"}
        variables = yaml.safe_dump({f"awx_{name}": value for name, value in settings.items()}, default_flow_style=True)
        run = playbook(awx.env, "drawbridge.proxmox.awx", "-e", variables)
    assert run.rc == 0, run.output
    assert {
        name: {key: each[key] for key in TYPES[name]} for name, each in awx.named("credential_types").items()
    } == TYPES
    assert awx.named("execution_environments")["Fleet"]["pull"] == "always"
    sources = {each["source_path"]: each.get("credential") for each in awx.objects["inventory_sources"]}
    assert sources == {"fleet.yml": None, "proxmox.yml": both}
    for name, data in DATA["job_templates"].items():
        loaded = awx.named("job_templates")[f"Fleet {name}"]
        assert (loaded["job_type"], loaded["playbook"]) == (data["job_type"], data["playbook"])
        assert loaded["inventory"] == awx.named("inventories")["Fleet"]["id"]
        assert (loaded.get("job_slice_count"), loaded["forks"]) == (4 if name == "up" else None, 10)
        assert awx.posted[f"{loaded['url']}survey_spec/"] == [data["survey_spec"]]
        assert awx.posted[f"{loaded['url']}credentials/"] == [{"id": token}]


def test_a_launch_without_answers_adopts_and_removes_nothing():
    launched = {name: launch_variables(template, {}) for name, template in DATA["job_templates"].items()}
    adopts = {"provision_adopt": "false"}
    assert launched == {"plan": adopts, "up": adopts, "down": {"confirm": "false"}}


@pytest.mark.parametrize("kind", TYPES.values(), ids=TYPES)
def test_a_credential_type_injects_each_of_its_fields_and_nothing_unknown(kind):
    """AWX renders the injectors like this before it accepts them."""
    fields = {field["id"]: f"<{field['id']}>" for field in kind["inputs"]["fields"]}
    files = {label.partition(".")[2]: "file" for label in kind["injectors"].get("file", {})}
    jinja = ImmutableSandboxedEnvironment(undefined=StrictUndefined)
    texts = [text for section in kind["injectors"].values() for text in section.values()]
    rendered = "".join(jinja.from_string(text).render(tower={"filename": files}, **fields) for text in texts)
    assert [name for name, value in fields.items() if value not in rendered] == []
