---
# `make specs` writes the options from the role's rows in plugins/. Edit the rest here, then run it.
# provision_vm and cloud_templates have no rows: Ansible's check would print them, secrets and all.
argument_specs:
  main:
    short_description: Build templates from the URLs of cloud images, or from Windows' ISO
    description:
      - The variable C(cloud_templates) maps the name of each template to its C(url) and, if wanted, its C(checksum),
        C(node) or C(nodes), C(storage), C(image_storage), C(image) and C(vm).
      - A node downloads the image at C(url), which becomes the disk C(scsi0) of a template with a cloud-init drive,
        a serial console, the guest agent enabled, and C(net0) on C(vmbr0) with DHCP.
      - In place of C(url), C(windows) installs Windows from its ISO and generalises it. It needs C(release) (2019,
        2022, 2025 or 11), C(iso) and C(drivers), each a volume or a URL. It also takes C(edition), C(language),
        C(timezone), C(product_key), C(scripts), C(iso_checksum), C(drivers_checksum), C(timeout) and C(idle_timeout).
      - C(vm) holds options of M(drawbridge.proxmox.vm) that override those defaults, except C(name), C(node), C(storage),
        C(owner), C(state), C(adopt), C(rename) and C(clone). Its C(disks) and C(nics) are merged by slot.
      - C(image) holds the options C(name), C(force), C(validate_url_certs) and C(timeout) of M(drawbridge.proxmox.image).
      - Uses only the API. Of several runs at once, one builds a template and the others wait for it.
      - Writes an ownership mark into the notes of a template that it creates, and refuses a VM of the same name
        that has no such mark.
      - Sets the fact C(cloud_template_results), a list with the C(name), C(vmid), C(node) and C(steps) of each.
    author: The drawbridge.proxmox maintainers
    options:
      cloud_template_names:
        type: list
        default: []
        elements: str
        description:
          - The entries of C(cloud_templates) that the role builds. An empty list means all of them.
      cloud_template_owner:
        type: str
        default: drawbridge/templates
        description:
          - The owner that is written into the templates' notes. Keep it different from C(provision_owner), whose
            VMs C(down) removes.
    examples: |
      - name: Build a template
        hosts: localhost
        gather_facts: false
        vars:
          cloud_templates:
            debian-13:
              url: https://cloud.debian.org/images/cloud/trixie/latest/debian-13-genericcloud-amd64.qcow2
              vm: {disks: [{slot: scsi0, size: 10G}]}
        roles:
          - drawbridge.proxmox.cloud_template
