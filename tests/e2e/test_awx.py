"""The shipped AWX data under the real ansible-runner and awx.awx."""

import itertools
import json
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
from support.awx_job import DATA, ROOT, TYPES, Job, sliced
from support.awx_launch import launch_variables
from support.awx_workflow import run_workflow
from support.mirror import mirror
from support.modules import config_of, guests, vm, writes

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
    assert {host: each["vmid"] for host, each in machines.items()} == {
        each["name"]: each["vmid"] for each in guests(lab)
    }
    assert any("web01.example.com" in file.read_text() for file in lab.dir.glob("nodes/*/snippets/*user*"))
    secrets = (api["token_secret"], ssh["private_key"].splitlines()[2], PASSPHRASE, account["password"], "Adm1n")
    assert [secret for secret in secrets if secret in up.events] == []
    assert '"event": "playbook_on_no_hosts_matched"' in up.events and "no hosts matched" not in up.output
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
    assert sorted((each["name"], each["status"]) for each in guests(lab)) == expected
    done = [
        each["path"].rpartition("/")[2] for each in lab.requests() if (each["method"], each["status"]) == ("POST", 200)
    ]
    assert [done.count(ending) for ending in ("download-url", "qemu", "template")] == [1, 1, 1]
    # AWX lays the slices' artifacts over each other by name.
    artifacts = {name: value for each in slices for name, value in each.artifacts.items()}
    [recipe] = re.findall(r"```yaml\n(machines: .*\n.*)\n```", (ROOT / "docs/background/slices.md").read_text())
    merging = task({}, "ansible.builtin.set_fact", keywords={"vars": artifacts}, **yaml.safe_load(recipe))
    merged = {host: each["vmid"] for host, each in merging["ansible_facts"]["machines"].items()}
    assert merged == {each["name"]: each["vmid"] for each in guests(lab) if each["name"] != "noble"}
    assert merging["ansible_facts"]["failures"] == []

    for answers, left in (({}, 9), ({"confirm": "true"}, 8)):
        down = Job(tmp_path / f"down{left}", credentials).run("down", sliced(inventory, 0, 8), **answers)
        assert (down.rc, len(guests(lab))) == (0, left), down.output


@pytest.mark.skipif(not find_spec("ansible_collections.awx"), reason="This release of ansible does not bundle awx.awx")
def test_the_playbook_loads_the_data_through_awx_awx_and_a_second_load_changes_nothing():
    with awx_api() as awx:
        awx.playbooks = {file.name for file in (ROOT / "examples/awx").iterdir()}
        # As an earlier release has left it, before the repository had all of the playbooks.
        awx.add("projects", name="Fleet", organization=awx.add("organizations", name="Ops")["id"], scm_type="git")
        token, both = (awx.add("credentials", name=name)["id"] for name in ("token", "both"))
        settings = {"organization": "Ops", "project_url": "file:///fleet.git", "image": "drawbridge-ee", "slices": 4}
        settings |= {"credentials": ["token"], "inventory_credential": "both"}
        variables = yaml.safe_dump({f"awx_{name}": value for name, value in settings.items()}, default_flow_style=True)
        env = awx.env | {"ANSIBLE_PIPELINING": "1"}
        run, again = (playbook(env, "drawbridge.proxmox.awx", "-e", variables) for _time in range(2))
    assert (run.rc, "duplicate mapping key" in run.output) == (0, False), run.output
    assert (again.rc, [each.task for each in again.results if each.status == "changed"]) == (0, []), again.output
    assert {
        name: {key: each[key] for key in TYPES[name]} for name, each in awx.named("credential_types").items()
    } == TYPES
    assert awx.named("execution_environments")["Fleet"]["pull"] == "always"
    sources = {each["source_path"]: each.get("credential") for each in awx.objects["inventory_sources"]}
    assert sources == {"fleet.yml": None, "proxmox.yml": both}
    for name, data in DATA["job_templates"].items():
        loaded = awx.named("job_templates")[f"Fleet {name}"]
        assert (loaded["job_type"], loaded["playbook"]) == (data["job_type"], data["playbook"])
        assert loaded["inventory"] == awx.named("inventories")["Fleet empty" if name == "import" else "Fleet"]["id"]
        slices = {"up": 4, "plan": None, "down": None}.get(name, 1)
        assert (loaded.get("job_slice_count"), loaded["forks"]) == (slices, 10)
        assert bool(loaded.get("ask_job_slice_count_on_launch")) == (name == "up")
        assert bool(loaded.get("ask_limit_on_launch")) == (name not in ("prune", "import", "drift"))
        assert json.loads(loaded.get("extra_vars", "{}")) == data.get("extra_vars", {})
        assert awx.posted[f"{loaded['url']}survey_spec/"] == ([data["survey_spec"]] if "survey_spec" in data else [])
        assert awx.posted[f"{loaded['url']}credentials/"] == [{"id": token}]

    names = {each["id"]: each.get("name") for kind in awx.objects.values() for each in kind}
    nodes = awx.objects["workflow_job_template_nodes"]
    runs = {node["id"]: names[node["unified_job_template"]] for node in nodes}
    links = {runs[node["id"]]: [runs[to["id"]] for to in awx.posted[f"{node['url']}success_nodes/"]] for node in nodes}
    assert links == {"Fleet plan": ["Fleet approval"], "Fleet approval": ["Fleet apply"], "Fleet apply": []}
    [workflow], [schedule] = awx.objects["workflow_job_templates"], awx.objects["schedules"]
    assert workflow["name"] not in awx.named("job_templates")
    assert awx.posted[f"{workflow['url']}survey_spec/"] == [DATA["job_templates"]["plan"]["survey_spec"]]
    assert (names[schedule["unified_job_template"]], "FREQ=DAILY" in schedule["rrule"]) == ("Fleet drift", True)


def test_a_launch_without_answers_adopts_and_removes_nothing():
    templates = DATA["job_templates"]
    launched = {name: launch_variables(templates[name], {}) for name in ("plan", "up", "down", "rebuild", "restart")}
    adopts, confirms = {"provision_adopt": "false"}, {"confirm": "false"}
    assert launched == {"plan": adopts, "up": adopts, "down": confirms, "rebuild": confirms, "restart": {}}
    assert launch_variables(templates["prune"], {"plan_digest": "x"}) == {"plan_digest": "x", **confirms}


def test_the_workflow_runs_only_the_plan_that_was_approved(start_lab, tmp_path):
    lab = start_lab(direct=True)
    credentials, web = {API: api_inputs(lab)}, vm(lab, name="web01", memory=512)
    variables = {"provision_owner": "lab", "provision_vm": {"memory": 1024, "state": "stopped"}}
    fleet = {"all": {"vars": variables, "hosts": {"web01": None, "web02": None}}}
    inventory = Job(tmp_path / "update", {}).export("declared", fleet=fleet)

    def deploy(name, approve):
        return run_workflow(tmp_path / name, credentials, inventory, approve, limit="web01", provision_adopt="true")

    mark = len(lab.requests())
    unplanned = Job(tmp_path / "alone", credentials).run("apply", inventory)
    assert (unplanned.rc, "plan_digest is empty" in unplanned.output, writes(lab, mark)) == (2, True, [])

    outdated = deploy("outdated", lambda: vm(lab, name="web01", memory=768)["changed"])
    assert (outdated["apply"].rc, "plan_outdated" in outdated["apply"].output) == (2, True), outdated["apply"].output
    assert config_of(lab, web)["memory"] == "768"
    [failure], machines = (outdated["apply"].artifacts[f"drawbridge_{each}_2"] for each in ("failures", "machines"))
    assert (failure["code"], machines["web01"]["code"]) == ("plan_outdated", "plan_outdated")

    approved = deploy("approved", lambda: True)
    assert [job.rc for job in approved.values()] == [0, 0], [job.output for job in approved.values()]
    assert [job.artifacts["drawbridge_failures"] for job in approved.values()] == [[], []]
    assert (config_of(lab, web)["memory"], [each["name"] for each in guests(lab)]) == ("1024", ["web01"])


def test_the_jobs_of_a_fleets_later_life(start_lab, tmp_path):
    lab = start_lab(direct=True)
    credentials, numbers = {API: api_inputs(lab), BASTION: ssh_inputs(lab, tmp_path)}, itertools.count(1)
    web = vm(lab, name="web01", clone="debian-13", owner="lab", state="started")
    vm(lab, name="web01", cpu={"cores": 2})
    vm(lab, name="left", owner="lab")
    fleet = {"all": {"hosts": {"web01": {"provision_owner": "lab", "provision_vm": {"clone": "debian-13"}}}}}
    inventory = Job(tmp_path / "update", {}).export("declared", fleet=fleet)

    def job(name, answers, status=0, hosts=inventory, **prompts):
        """Every question for text gets a blank, as a launch by API may give it."""
        survey = DATA["job_templates"][name].get("survey_spec", {"spec": []})["spec"]
        answers = {each["variable"]: "" for each in survey if each["type"] == "text"} | answers
        mark, number = len(lab.requests()), next(numbers)
        done = Job(tmp_path / str(number), credentials).launch(name, hosts, {"awx_job_id": number}, answers, **prompts)
        assert done.rc == status, done.output
        return done, writes(lab, mark)

    imported, written = job("import", {}, hosts={"all": {"hosts": []}, "_meta": {"hostvars": {}}})
    assert (sorted(imported.artifacts["drawbridge_import"]["hosts"]), written) == (["left", "web01"], [])

    dry, written = job("restart", {}, job_type="check")
    assert ("web01: shut down" in dry.output, written) == (True, [])
    job("restart", {"roll_batch": "2"})
    before = config_of(lab, web, current=1)
    assert before["cores"] == 2

    tasks = tmp_path / "upgrade.yml"
    tasks.write_text("- ansible.builtin.debug:")
    fleet["all"]["vars"] = {"patch_tasks": str(tasks)}
    dry, written = job("patch", {}, hosts=Job(tmp_path / "more", {}).export("declared", fleet=fleet), job_type="check")
    assert ("web01: take a snapshot" in dry.output, written) == (True, [])

    assert job("rebuild", {"confirm": "true"})[1] == []
    job("rebuild", {"confirm": "true", "rebuild_hosts": "web01"})
    assert config_of(lab, web)["scsi0"] != before["scsi0"]

    drift, written = job("drift", {}, status=2)
    assert ("plan_drift" in drift.output, written) == (True, [])
    job("prune", {"confirm": "true", "prune_limit": 1, "plan_digest": drift.artifacts["drawbridge_plan"]["digest"]})
    assert [each["name"] for each in guests(lab)] == ["web01"]
    job("drift", {})


@pytest.mark.parametrize("kind", TYPES.values(), ids=TYPES)
def test_a_credential_type_injects_each_of_its_fields_and_nothing_unknown(kind):
    """AWX renders the injectors like this before it accepts them."""
    fields = {field["id"]: f"<{field['id']}>" for field in kind["inputs"]["fields"]}
    files = {label.partition(".")[2]: "file" for label in kind["injectors"].get("file", {})}
    jinja = ImmutableSandboxedEnvironment(undefined=StrictUndefined)
    texts = [text for section in kind["injectors"].values() for text in section.values()]
    rendered = "".join(jinja.from_string(text).render(tower={"filename": files}, **fields) for text in texts)
    assert [name for name, value in fields.items() if value not in rendered] == []
