"""examples/k3s, by its README. The guests install nothing, and kubectl is a stand-in."""

from pathlib import Path

import yaml

from support.examples import Example
from support.modules import config_of, guests, writes
from support.stand_ins import images

SERVERS, AGENTS = ["server1", "server2", "server3"], ["agent1", "agent2"]
# It notes where it ran. A guest's boot id is this machine's.
KUBECTL = """#!/bin/sh
echo "$(uname -n) $1 $2" >>"$0.log"
case $2 in node/*) echo "$(cat /proc/sys/kernel/random/boot_id) True" ;; esac
"""


def stand_in_for_kubectl(lab) -> tuple[Path, Path]:
    """The program and its log, where the guests' accounts can reach them."""
    program, log = lab.dir / "kubectl", lab.dir / "kubectl.log"
    for file, text, mode in ((program, KUBECTL, 0o755), (log, "", 0o666)):
        file.write_text(text)
        file.chmod(mode)
    return program, log


def test_a_cluster_is_built_spread_and_restarted_node_by_node(lab, tmp_path):
    kubectl, log = stand_in_for_kubectl(lab)
    example = Example("k3s", lab, tmp_path, {"/usr/local/bin/kubectl": str(kubectl)})

    planned = example.follow("site.yml --check", "--diff")
    assert writes(lab) == []
    assert any("create k3s-debian-13 on pve1" in each.result.get("steps", ()) for each in planned.results)

    with images(lab, tmp_path / "serving"):
        built = example.follow("site.yml", "--diff")
    nodes = {each["name"]: each["node"] for each in guests(lab)}
    assert [len({nodes[host] for host in group}) for group in (SERVERS, AGENTS)] == [3, 2]
    assert sorted(line.split()[-1] for line in log.read_text().splitlines()) == [f"node/{x}" for x in AGENTS + SERVERS]
    token = yaml.safe_load(example.shell("ansible-vault view group_vars/all/vault.yml"))["vault_k3s_token"]
    assert token not in planned.output + built.output
    assert_the_layers_add_up(lab, token)

    log.write_text("")
    example.follow("drawbridge.proxmox.up")
    assert log.read_text() == ""
    example.follow("drawbridge.proxmox.restart")
    assert log.read_text().splitlines() == [call for host in SERVERS + AGENTS for call in calls_for(host)]
    assert {config_of(lab, each, current=1)["cpu"] for each in guests(lab) if not each.get("template")} == {"x86-64-v3"}
    assert example.is_finished()


def calls_for(host):
    other = "server2" if host == "server1" else "server1"
    own = [f"{host} get --raw=/readyz"] if host in SERVERS else []
    return [f"{other} drain {host}", f"{other} get node/{host}", *own, f"{other} uncordon {host}"]


def assert_the_layers_add_up(lab, token):
    files = [yaml.safe_load(file.read_text()) for file in lab.dir.glob("nodes/*/snippets/*-user.yaml")]
    user_data = {each["hostname"]: each for each in files}
    configs = {host: yaml.safe_load(each["write_files"][0]["content"]) for host, each in user_data.items()}
    assert {each["token"] for each in configs.values()} == {token}
    joins = dict.fromkeys(SERVERS[1:] + AGENTS, (False, "https://127.20.0.31:6443"))
    starts = {host: (each.get("cluster-init", False), each.get("server")) for host, each in configs.items()}
    assert starts == {"server1": (True, None), **joins}
    first, *_between, install, start = user_data["agent1"]["runcmd"]
    assert (first, install.split()[-1], start.split()[-1]) == ("systemctl start qemu-guest-agent", "agent", "k3s-agent")
    agent = config_of(lab, next(each for each in guests(lab) if each["name"] == "agent1"))
    assert (agent["tags"], int(agent["cores"]), agent["cpu"]) == ("agent;k3s", 4, "x86-64-v2-AES")
