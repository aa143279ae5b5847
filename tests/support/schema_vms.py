"""Seeded configs, drawn from Proxmox's schema. A key that is added to the schema is drawn too."""

import base64
import uuid
from urllib.parse import quote

from lab.pve.schema.validation import problems
from lab.pve.schema.vm_keys import CONFIG, NAMED, SLOTS, config_keys, family
from support.keys import public_key

KEYS = [public_key("one"), public_key("{{ two }} words"), 'from="127.0.0.1" ' + public_key("no")]
NAMES = ["web01", "web02", "Web01", "db-1", "db-2", "web", "a.b.c", "localhost", "all", "ungrouped", "127.0.0.1"]
NAMES += ["123", "1e3", "007", "no", "null", "127.9.9.9"]
NOTES = [
    "{{ lookup('env', 'HOME') }} and {% if",
    "#jinja2: trim_blocks:False\n# Title\n\n  - indented: yes\n\n{# it's #}",
    "no",
    "1e3",
    "12:34:56",
    "2024-01-01",
    "tab\there, space at the end \nand on",
    "Grüße 🖥 \u2028 \x85 \x1b[0m \ufeff.",
    "next\x85line\nand\u2028more",
    "a=b, c: [d] & *e",
]
# By the name of a key or field, or else by its format. For what a pattern alone describes.
SAMPLES = {
    **dict.fromkeys(("cpus", "hostnodes"), ("0", "2-3;7")),
    **dict.fromkeys(("device-id", "vendor-id", "sub-device-id", "sub-vendor-id"), ("0x10de",)),
    **dict.fromkeys(("family", "manufacturer", "sku", "version"), (base64.b64encode(b"Acme 1").decode(),)),
    **dict.fromkeys(("product", "vendor", "serial", "model", "hv-vendor-id"), ("Acme", "0012")),
    **dict.fromkeys(("mapping", "dirid", "mdev", "romfile", "driver", "ivshmem.name"), ("gpu", "no")),
    "affinity": ("0", "0-3,8"),
    "amd-sev": ("type=std", "snp,no-debug=1"),
    "args": ("-vnc :1,password=hunter2",),
    "boot": ("cdn", "order=scsi0;net0", "legacy=c,order=ide2", " "),
    "bootdisk": ("scsi0",),
    "cicustom": ("user=local:snippets/u.yml", "meta=gone:snippets/m.yml,network=local:snippets/n.yml"),
    "cipassword": ("hunter2",),
    "ciuser": ("ops", "on", "1000", "{{ user }}", "two words"),
    "cputype": ("host", "x86-64-v2-AES", "486"),
    "description": NOTES,
    "disk-size": ("32G", "2252M", "528K", "1T", "1000204886016", "10737418752", "0"),
    "flags": ("+aes", "-pcid;+ssbd"),
    "hookscript": ("local:snippets/hook.pl",),
    "hostpci.host": ("0000:01:00.0", "02:00"),
    "hotplug": ("0", "1", "disk,network,usb"),
    "intel-tdx": ("tdx,attestation=0",),
    "ipv4": ("127.20.0.1", "127.99.0.1"),
    "ipv6": ("2001:db8::1", "2001:DB8:0:0::1", "2001:db8:1::1"),
    "legacy": ("cdn",),
    "mac-addr": ("BC:24:11:00:00:01", "bc:24:11:00:00:aa", "12:34:56:11:22:33"),
    "machine.type": ("q35", "pc", "pc-q35-8.1", "pc-i440fx-9.2+pve1"),
    "name": NAMES,
    "nameserver": ("127.0.0.53", "2001:DB8:0::53 127.0.0.1", "127.0.0.1,127.0.0.2", "dns.example.com"),
    "parallel": ("/dev/parport0",),
    "phys-bits": ("host", "40"),
    "pve-bridge-id": ("vmbr0", "vmbr1", "gone"),
    "pve-ipv4-config": ("dhcp", "manual", "127.20.0.30/16", "127.20.0.31/16"),
    "pve-ipv6-config": ("auto", "dhcp", "manual", "2001:db8::5/64", "2001:DB8:0:0::0005/64"),
    "searchdomain": ("example.com", "a.example b.example", "no"),
    "serial[n]": ("socket", "/dev/ttyS0"),
    "sshkeys": [quote("\n".join(lines), safe="") for lines in (KEYS, KEYS[:1], ["# ops", *KEYS[::-1], KEYS[0], ""])],
    "startdate": ("now", "2006-06-17", "2006-06-17T16:01:21"),
    "startup": ("1", "order=2,up=05", "down=30"),
    "tags": ("prod", "db;prod", "Prod;no;1e3", "a.b;a-b;prod", "all;007", " "),
    "trunks": ("1", "20-30;7"),
    "usb.host": ("spice", "046d:c52b", "1-2.3"),
    "vmstatestorage": ("gone",),
    "wwn": ("0x5000c50015ea71ad",),
}
# Proxmox takes these in a request and stores something else, or sets them itself.
NOT_STORED = {"cdrom", "smp", "lock", "template", "import-from", "reported-model", "bps", "bps_rd", "bps_wr"}
USUAL = ("name", "scsi[n]", "net[n]", "ipconfig[n]", "memory", "cores", "ostype", "tags", "description", "smbios1")


def drawn(rng, version, vmid):
    schema, config = config_keys(version), {}
    for name in (name for name in CONFIG if name not in NOT_STORED):
        prefix = name.removesuffix("[n]")
        for key in [name] if prefix == name else [f"{prefix}0", f"{prefix}{rng.randrange(SLOTS[prefix])}"]:
            chance = (0.3 if key[-1] in "123456789" and prefix != name else 0.85) if name in USUAL else 0.2
            if key in schema and rng.random() < chance:
                config[key] = value(rng, key, schema[key], vmid)
    if rng.random() < 0.7:
        config[rng.choice(["ide2", "scsi9"])] = f"local-lvm:vm-{vmid}-cloudinit,media=cdrom"
    assert problems(schema, {key: text for key, text in config.items() if text.strip()}) == {}
    return config


def value(rng, key, rules, vmid, field=None):
    prefix, format = key.rstrip("0123456789"), rules.get("format")
    if field is None and (
        samples := SAMPLES.get(family(key)) or (key != prefix and "pattern" in rules and SAMPLES[prefix])
    ):
        return rng.choice(samples)
    if inner := format if isinstance(format, dict) else NAMED.get(format):
        return property_string(rng, key, inner, vmid)
    if field == "uuid" or key == "vmgenid":
        return str(uuid.UUID(int=rng.getrandbits(128)))
    if rules["type"] == "boolean":
        return rng.choice(["0", "1", "on", "false"] if field else ["0", "1"])
    if rules["type"] != "string":
        least = rules.get("minimum", 0)
        numbers = [least, min(least + 1, rules.get("maximum", 9999)), rules.get("maximum", 4096)]
        return str(rng.choice(numbers + ([least + 0.5] if rules["type"] == "number" else [])))
    return rng.choice(rules.get("enum") or SAMPLES.get(f"{prefix}.{field}") or SAMPLES.get(format) or SAMPLES[field])


def property_string(rng, key, inner, vmid):
    fields = {}
    for name, rules in inner.items():
        is_needed = not rules.get("optional") or name in ("cputype", "size", "macaddr", "bridge", "ip", "uuid")
        if "alias" in rules or name in NOT_STORED or name in ("file", "media") or rng.random() > (is_needed or 0.15):
            continue
        fields[name] = value(rng, key, rules, vmid, name)
    if "file" in inner:
        fields = {**volume(rng, key, vmid), **fields}
    default = next((name for name, rules in inner.items() if rules.get("default_key")), None)
    parts = [text if name == default and rng.random() < 0.7 else f"{name}={text}" for name, text in fields.items()]
    return ",".join(parts) or property_string(rng, key, inner, vmid)


def volume(rng, key, vmid):
    name = f"vm-{vmid}-disk-{key}"
    own = [f"local-lvm:{name}", f"shared:{vmid}/{name}.qcow2", f"gone:{name}", f"local-lvm:base-9000-disk-0/{name}"]
    if key.startswith(("unused", "efidisk", "tpmstate")) or rng.random() < 0.6:
        return {"file": rng.choice(own)}
    if key.startswith("virtio") or rng.random() < 0.5:
        return {"file": rng.choice(["/dev/disk/by-id/ata-X_1", "shared:999/vm-999-disk-0.raw", "san:0.0.1.scsi-36"])}
    return {"file": rng.choice(["none", "cdrom", "local:iso/debian 13.iso", "gone:iso/a.iso"]), "media": "cdrom"}
