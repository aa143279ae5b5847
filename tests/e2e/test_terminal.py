"""What the playbooks print, and what they leave alone."""

import re

from support.ansible import playbook
from support.fleet import failures, inventory

UP = "drawbridge.proxmox.up"
HOSTS = ("web01", "web02", "db01")
OWN_TASKS = [
    {"name": "Skipped", "debug": {}, "when": False},
    {"name": "Noted", "set_fact": {"noted": True}, "delegate_to": "localhost"},
    {"name": "Flushed", "meta": "flush_handlers"},
    {"name": "Refused", "drawbridge.proxmox.vm": {"name": "x", "memory": "much"}, "ignore_errors": True},
]
OWN_PLAYS = [{"name": "Mine", "hosts": "!all"}, {"hosts": "db01", "gather_facts": False, "tasks": OWN_TASKS}]


def fleet(**options):
    vm = {"clone": "debian-13", "node": "pve1", **options}
    return inventory({host: {"provision_vm": vm} for host in HOSTS})


def assert_tidy(output):
    assert not re.search(r"skipping:|included:|-> localhost|DEPRECATION|\[ERROR\]", output), output
    assert not re.search(r"^(TASK .*\n(\n|\Z)|PLAY \[.*\n\nPLAY)", output, re.MULTILINE), output


def own_part(output):
    """Without the path of the test's playbook, and the lines of it that Ansible quotes."""
    return re.sub(r"(?s)Origin: .*?\^ column \d+", "", output[output.index("PLAY [Mine]") : output.index("PLAY RECAP")])


def test_the_playbooks_print_little_and_leave_the_users_plays_as_they_are(lab, tmp_path):
    first = playbook(lab.env, [{"import_playbook": UP}, *OWN_PLAYS], "--diff", inventory=fleet())
    assert first.rc == 0, first.output
    assert_tidy(first.output.partition("PLAY [Mine]")[0])
    assert sorted(re.findall(r"^\+\+\+ after: (.*)", first.output, re.MULTILINE)) == sorted(HOSTS)
    assert own_part(first.output) == own_part(playbook(lab.env, OWN_PLAYS, inventory=fleet()).output)

    unchanged = playbook(lab.env, UP, inventory=fleet())
    assert_tidy(unchanged.output)
    assert len(unchanged.output.splitlines()) <= 40 and "Plan: 3 unchanged." in unchanged.output

    # With this, Ansible itself holds a task's banner back until its first result.
    lazy = {**lab.env, "ANSIBLE_DISPLAY_SKIPPED_HOSTS": "false"}
    edited = playbook(lazy, UP, "--limit", "db01", inventory=fleet(cpu={"cores": 3}))
    assert_tidy(edited.output)
    assert re.search(r"TASK \[Provision\] \*+\nchanged: \[db01\]\n", edited.output), edited.output
    assert re.search(r"TASK \[Preflight\] \*+\n.* passed.\nPlan: 1 to update, 1 will need a restart.", edited.output)
    assert re.search(r"PLAY \[Sum up\] \*+\n\nTASK \[Machines\] \*+\nHOST", edited.output), edited.output
    assert "db01 needs a restart. Run drawbridge.proxmox.restart" in edited.output and "WARNING" not in edited.output

    (after := tmp_path / "after.yml").write_text("- {name: Not today, debug: {}, when: false}\n")
    given = ("--limit", "db01", "-e", f"roll_after={after}")
    rolled = playbook(lab.env, "drawbridge.proxmox.restart", *given, inventory=fleet(cpu={"cores": 3}))
    tasks = re.findall(r"^TASK \[(.*)\]", rolled.output, re.MULTILINE)
    assert tasks == ["Preflight", "Begin", "Restart", "Not today", "Finish", "Machines"], rolled.output
    assert (rolled.output.count("skipping:"), rolled.output.count("included:")) == (1, 0)
    assert sum(each.status == "skipped" for each in rolled.results) > 1, "another callback still hears them all"


def test_a_problem_is_printed_once_and_whole_under_verbose(lab):
    refused = playbook(lab.env, UP, inventory=fleet(clone="nope"))
    assert_tidy(refused.output)
    (failure,) = failures(refused)
    assert [refused.output.count(failure[key]) for key in ("cause", "fix", "docs")] == [1, 1, 1], refused.output
    assert 'FAILED! => {"code": "template_not_found"}' in refused.output

    assert '"problems": [' in playbook(lab.env, UP, "-v", inventory=fleet(clone="nope")).output


def test_access_reads_like_the_others():
    run = playbook({}, "drawbridge.proxmox.access")
    assert_tidy(run.output)
    assert (run.rc, run.output.count("No password was given.")) == (2, 1), run.output
