"""Real OpenSSH follows the blocks that the playbook ssh_config writes."""

import subprocess
from dataclasses import replace

import pytest

from ansible_collections.drawbridge.proxmox.plugins.module_utils._core.errors import Failure
from ansible_collections.drawbridge.proxmox.plugins.module_utils._ssh.shared.route import endpoint, parse_route
from ansible_collections.drawbridge.proxmox.plugins.plugin_utils._reach.openssh import file
from ansible_collections.drawbridge.proxmox.plugins.plugin_utils._reach.openssh.blocks import ANY_AGENT, Entries
from ansible_collections.drawbridge.proxmox.plugins.plugin_utils._reach.openssh.host import entry_of

from .servers import eventually, fingerprint, keygen, public


@pytest.fixture
def files(site):
    folder = site.directory / 'it\'s 100%h "odd" $(id)'
    folder.mkdir()
    return file.files_of({"ssh_config_file": str(folder / "fleet")})


def entry(site, files, guest, settings, name="db1", **details):
    details.setdefault("host_keys", (public(guest.host_key),))
    route = parse_route({"ssh_config": str(site.config), **settings}, ANY_AGENT)
    return entry_of(name, lambda: replace(route, target=endpoint(guest.host, guest.port, **details)), files)


def ssh(files, found):
    for path, text in file.render(found.entries, files).items():
        file.write(path, text)
    argv = ["ssh", "-F", files.config, "-o", "BatchMode=yes", "db1", "echo $SERVER"]
    done = subprocess.run(argv, stdin=subprocess.DEVNULL, capture_output=True, text=True, check=False)
    return done.stdout.strip() or done.stderr


def test_each_hop_moves_on_to_its_alternative_and_keeps_to_its_own_keys(site, files):
    edge, inner, guest = site.sshd("edge"), site.sshd("inner", known=False), site.sshd("guest", known=False)
    own = keygen(files.config.with_name("inner key"))
    inner.authorized_keys.write_text(public(own))

    def through(pin):
        hosts = [f"127.0.0.1:{site.closed_port()}", inner.address]
        second = {"host": hosts, "private_key_file": str(own), "host_keys": [pin]}
        return entry(site, files, guest, {"bastion": [f"127.0.0.1:{site.closed_port()}|{edge.address}", second]})

    assert ssh(files, through(fingerprint(inner.host_key))) == "guest"
    assert (inner.logins, guest.logins) == (1, 1)
    assert "Host key verification failed" in ssh(files, through(fingerprint(edge.host_key)))
    assert inner.logins == 1


def test_a_pin_outranks_known_hosts_and_checking_is_never_off(site, files):
    guest, stranger = site.sshd("guest"), site.sshd("stranger", known=False)
    off = {"ssh_host_key_checking": "off"}
    wrong = entry(site, files, guest, off, host_keys=(public(stranger.host_key),))
    assert "Host key verification failed" in ssh(files, wrong)
    assert "Host key verification failed" in ssh(files, entry(site, files, guest, {**off, "bastion": stranger.address}))
    assert (guest.logins, stranger.logins) == (0, 0)
    assert ssh(files, entry(site, files, guest, off, host_keys=())) == "guest"
    assert "no host key is known" in entry(site, files, stranger, off, host_keys=()).remark


def test_the_proxies_of_the_users_config_and_a_socks_proxy(site, files):
    jump, guest = site.sshd("jump"), site.sshd("guest")
    site.configure(f"Host jump\nHostName 127.0.0.1\nPort {jump.port}")
    for logins, proxy in enumerate(("ProxyJump=jump", f"ProxyCommand=ssh -F {site.config} -W %h:%p jump"), 1):
        assert ssh(files, entry(site, files, guest, {}, ssh_args=("-o", proxy))) == "guest"
        assert jump.logins == logins
    port = site.closed_port()
    socks = site.cleanup.enter_context(subprocess.Popen(["ssh", "-F", site.config, "-ND", f"127.0.0.1:{port}", "jump"]))
    site.cleanup.callback(socks.terminate)
    found = entry(site, files, guest, {"socks_proxy": f"127.0.0.1:{port}"})
    assert eventually(lambda: ssh(files, found) == "guest")
    socks.terminate()
    socks.wait()
    assert ssh(files, found) != "guest"


def test_no_secret_is_written(site, files):
    guest, key = site.sshd("guest"), site.key.read_text()
    hop = {"host": guest.address, "private_key": key, "passphrase": "hunter2", "password": "hunter3"}
    found = entry(site, files, guest, {"bastion": [hop]})
    text = "".join(file.render(found.entries, files).values())
    assert [each for each in (key.splitlines()[1], "hunter") if each in text] == []
    assert "SSH agent" in found.remark
    left_out = [entry(site, files, guest, {"socks_proxy": "socks5://me:hunter2@127.0.0.1:1"})]
    for command in ("sshpass -p hunter2 ssh", "ncat --proxy-auth me:hunter2", "relay https://me:hunter2@127.0.0.1"):
        left_out.append(entry(site, files, guest, {}, ssh_args=("-o", f"ProxyCommand={command}")))
    left_out.append(entry(site, files, guest, {"ssh_passphrase": "hunter2"}, ssh_args=("-oProxyCommand=x hunter2",)))
    assert [(each.entries, "secret" in each.remark) for each in left_out] == [(Entries(), True)] * 5


def test_a_name_that_is_a_pattern_is_left_out(site, files):
    guest = site.sshd("guest")
    for name in ("web*", "a b", "a,b", "!a", "-oX", "a\nHost b"):
        assert entry(site, files, guest, {}, name).entries == Entries()


def test_a_kept_host_keeps_its_key_and_its_bastions_and_no_others_stay(site, files):
    guest = site.sshd("guest")
    pinned = {"host": "127.0.0.1:2", "host_keys": [public(guest.host_key)]}
    ways = {"Kept": ["127.0.0.1:1|127.0.0.2:1", pinned], "gone": "127.0.0.1:3"}
    each = {name: entry(site, files, guest, {"bastion": way}, name).entries for name, way in ways.items()}
    earlier = file.parse(file.render(file.merged(Entries(), (), each.values(), ways), files), files)
    assert len(earlier.blocks) == 6
    assert file.merged(earlier, ["Kept"], (), ways) == each["Kept"]


@pytest.mark.parametrize(
    ("name", "code"),
    [
        ("ssh_config", "ssh_config_file_foreign"),
        ("missing/fleet", "invalid_option"),
        (".", "invalid_option"),
        ("a\nHost b", "invalid_option"),
        ("${UNSET}", "invalid_option"),
    ],
)
def test_a_file_that_is_not_ours_to_write_is_refused(site, name, code):
    with pytest.raises(Failure) as refused:
        file.files_of({"ssh_config_file": str(site.directory / name)})
    assert refused.value.code == code
