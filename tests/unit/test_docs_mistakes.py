"""The checks that the manual's examples are held to do notice mistakes."""

import pytest

from support.docs.blocks import Block, blocks_of
from support.docs.mistakes import mistakes_in, mistakes_in_block

VM = "drawbridge.proxmox.vm"


@pytest.mark.parametrize(
    ("text", "word"),
    [
        ("a: [", "expected"),
        ("roll_batch: 1\nroll_batch: 2", "twice"),
        ("Just words.", "neither"),
        (f"- {VM}: {{memroy: 2G}}", "memroy"),
        (f"- {VM}: {{state: 'on'}}", "state"),
        (f"- {VM}: {{memory: lots}}", "lots"),
        (f"- {VM}s: {{}}", "no module"),
        (f"- {{{VM}: {{}}, regster: made}}", "regster"),
        ("- block: [{ansible.builtin.command: {comand: ls}}]", "comand"),
        ("- {hosts: all, gather_fact: false}", "gather_fact"),
        ("- {hosts: all, tasks: [{ansible.builtin.pong: {}}]}", "no module"),
        ("- {hosts: all, vars: {proxmox_bastian: ops@a}}", "proxmox_bastian"),
        ("- {hosts: all, roles: [{role: a, vars: {domain_join_domian: a}}]}", "domain_join_domian"),
        ("provision_vm: {disks: [{size: 2G}]}", "slot"),
        ("provision_vm: {cpu: {corse: '{{ cores }}'}}", "corse"),
        ("provision_vm__db: {nics: [{slot: net0, ip: 192.0.2.300/24}]}", "192.0.2.300"),
        ("provision_vm__db: {spread: db}", "spread"),
        ("provision_vm: {cloud_init: {user_data: {pakages: [nginx]}}}", "pakages"),
        ('cloud_init: {user_data: "#cloud-config\\nruncmd: ls"}', "array"),
        ("provison_vm: {}", "provison_vm"),
        ("roll_bacth: 2", "roll_bacth"),
        ("prune_limit: many", "prune_limit"),
        ("plan_fail_on_drift: maybe", "maybe"),
        ("ansible_conection: ssh", "ansible_conection"),
        ("cloud_templates: {debian: {uri: a}}", "url"),
        ("cloud_templates: {debian: {url: 'https://example.com/a.qcow2', vm: {memory: lots}}}", "lots"),
        ("all: {hosts: [web01]}", "mappings"),
        ("all: {children: {web: {web01: {}}}}", "web"),
        ("web: {hosts: {web01: {adress: a}}, vars: {ansible_host: '{{ address }}'}}", "adress"),
        ("app01: {ansible_prot: 5985}", "ansible_prot"),
        ("cache_timeout: long", "cache_timeout"),
        (f"{{plugin: {VM}s, filters: {{tag: a}}}}", "tag"),
    ],
)
def test_wrong_yaml(text, word):
    (found,) = mistakes_in(text)
    assert word in found


@pytest.mark.parametrize(
    ("language", "text", "word"),
    [
        ("", "memory: 2G", "language"),
        ("text", "provision_vm: {}", "language"),
        ("sh", f'ansible localhost -m {VM} \\\n  -a "nmae=web01"', "nmae"),
        ("console", "$ ansible-playbook site.yml \\\n  -e prune_limt=9", "prune_limt"),
        ("sh", """ansible-playbook site.yml -e '{"provision_node": ["pve1"]}'""", "provision_node"),
    ],
)
def test_another_wrong_block(language, text, word):
    (found,) = mistakes_in_block(Block(language, text), "")
    assert word in found


@pytest.mark.parametrize(
    ("page", "blocks"),
    [
        ("```yaml\na: 1\n```\nWords.\n```\nb\n```\n", [Block("yaml", "a: 1\n"), Block("", "b\n")]),
        ("1. Then:\n\n   ```yaml\n   a: 1\n   ```\n", [Block("yaml", "a: 1\n")]),
        ("````markdown\n```yaml\na\n```\n````\n", [Block("markdown", "```yaml\na\n```\n")]),
        ("<!-- wrong on purpose -->\n```yaml\na\n```\n", [Block("yaml", "a\n", is_wrong_on_purpose=True)]),
    ],
)
def test_the_blocks_of_a_page(page, blocks):
    assert list(blocks_of(page)) == blocks
