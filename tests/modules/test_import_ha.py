"""What import makes of the HA rules that up has written."""

from types import SimpleNamespace

from support.ha import HA, host, member, rules, steps_of
from support.importing import declarations, imported
from support.modules import both_versions, in_this_process

pytestmark = in_this_process
LONG = 'the "main" databases'


def read_back(pve, tmp_path, site=None):
    """Each host's spread, its nodes and whether it keeps its rules. Their plan has to be empty."""
    pve.cluster.refresh_stats()
    imported(site or pve, tmp_path / "fleet.yml")
    hosts = list(declarations(tmp_path / "fleet.yml").values())
    assert steps_of(pve, hosts) == [[]] * len(hosts)
    return [(each["spread"], each["nodes"], each.get("keep_ha_rules", False)) for each in hosts]


@both_versions
def test_rules_become_spread_and_nodes_again(pve, tmp_path):
    for options in (member(1, spread=LONG, nodes=["pve2", "pve1"]), member(2, spread=LONG), member(3)):
        host(pve, options)
    long, short = (LONG, "db") if pve.cluster.version == 9 else (None, None)
    assert read_back(pve, tmp_path) == [(long, ["pve1", "pve2"], False), (long, None, False), (short, None, False)]


def test_rules_that_give_no_value_back_are_kept(pve, tmp_path):
    host(pve, member(1, spread=LONG))
    host(pve, member(2, nodes=["pve2"]))
    (name,) = rules(pve)
    pve.cluster.call("PUT", f"{HA}/rules/{name}", type="node-affinity", nodes="pve2,pve3")
    assert read_back(pve, tmp_path) == [(None, None, True)] * 2


def test_rules_that_the_token_may_not_read_are_kept(pve, tmp_path):
    host(pve, member(1, nodes=["pve1"]))
    name, secret = pve.cluster.add_token(["VM.Audit"], "/vms")
    viewer = SimpleNamespace(env=pve.env | {"PROXMOX_USER": name.partition("!")[0], "PROXMOX_TOKEN_SECRET": secret})
    assert read_back(pve, tmp_path, viewer) == [(None, None, True)]
