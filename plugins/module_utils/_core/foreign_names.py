"""What others call our options: Proxmox VE, community.proxmox, Terraform's bpg and Telmate, Packer, and habit.

These are never accepted, only answered. A name that a row already gives, as its key or its field, is not here.
"""

from __future__ import annotations

# By our option. It counts wherever the rows have that option. `#` stands for a number. A name counts beside the option
# and, for a nested one, anywhere else. With a dot in front it counts only beside it, and with a path only there.
FOREIGN_NAMES = {
    "name": "vm_name template_name hostname cloud_init.hostname",
    "vmid": "id newid",
    "state": "started vm_state power power_state template",
    "node": "node_name target target_node",
    "pool": "pool_id",
    "ha": "hastate",
    "clone": "clone_id clone_vm clone_vm_id clone_from template image",
    "full_clone": "full linked linked_clone",
    "storage": "datastore datastore_id storage_pool target_storage",
    "ostype": "os qemu_os operating_system",
    "cpu.cores": "cpus vcpu .count",
    "cpu.type": "cpu_model .model",
    "cpu.numa": "numa_enabled",
    "memory": "ram mem memory_mb dedicated",
    "balloon": "floating ballooning ballooning_minimum",
    "firmware": "uefi",
    "scsi_controller": "scsi_hardware",
    "serial": "serial# serials serial_device",
    "agent": "qemu_agent qemu_guest_agent guest_agent",
    "boot_order": "boot bootdisk order",
    "on_boot": "start_at_node_boot start_on_boot",
    "startup.up_delay": "startup_delay",
    "startup.down_delay": ".shutdown_timeout",
    "description": "desc note notes template_description",
    "unset": "delete",
    "restart_if_pending": "automatic_reboot reboot_after_update",
    "shutdown_timeout": "timeout_shutdown_vm",
    "timeout": "task_timeout timeout_clone agent_timeout",
    "disks": "disk drives scsi scsi# virtio virtio# sata sata# ide ide#",
    "disks.slot": ".interface .disk .device .name .id .bus",
    "disks.size": "disk_size",
    "disks.storage": ".datastore .datastore_id .storage_pool .pool",
    "disks.volume": ".file .disk_file .path_in_datastore",
    "disks.import_from": ".file_id .image",
    "disks.format": ".file_format",
    "disks.backup": ".exclude_from_backup",
    "disks.iso": "cdrom iso_file iso_image boot_iso additional_iso_files",
    "disks.cache": "cache_mode",
    "disks.ssd": "emulatessd",
    "disks.aio": "asyncio",
    "disks.mbps_rd": ".mbps_r_concurrent",
    "disks.mbps_wr": ".mbps_wr_concurrent",
    "disks.mbps_rd_max": ".mbps_r_burst",
    "disks.mbps_wr_max": ".mbps_wr_burst",
    "disks.iops_rd": ".iops_read .iops_r_concurrent",
    "disks.iops_wr": ".iops_write .iops_wr_concurrent",
    "disks.iops_rd_max": ".iops_read_burstable .iops_r_burst",
    "disks.iops_wr_max": ".iops_write_burstable .iops_wr_burst",
    "efi_disk": "efidisk# efi_config",
    "efi_disk.storage": ".datastore_id .efi_storage_pool",
    "tpm": "tpmstate# tpm_state tpm_config",
    "tpm.storage": ".datastore_id .tpm_storage_pool",
    "tpm.version": ".tpm_version",
    "nics": "net net# network networks network_device network_adapters interfaces",
    "nics.slot": ".interface .device .name .id",
    "nics.bridge": ".network .vnet",
    "nics.vlan": "vlan_id vlan_tag .tag",
    "nics.rate": "rate_limit",
    "nics.model": ".type",
    "nics.mac": "macaddr mac_address hwaddr",
    "nics.queues": "packet_queues",
    "nics.link_down": ".disconnected",
    "nics.ip": "ipconfig ipconfig# ip_address ipv4 .ip4 .address .netmask .dhcp cloud_init.ip cloud_init.address",
    "nics.gateway": "gw gateway4 cloud_init.gateway",
    "nics.ip6": "ipv6",
    "nics.gateway6": "gw6",
    "pci": "hostpci hostpci# pci_devices",
    "pci.slot": ".device .id",
    "pci.mapping": ".host .id .raw_id .mapping_id",
    "usb": "usb#",
    "usb.slot": ".id",
    "usb.mapping": ".host .device_id .port_id .mapping_id",
    "cloud_init": "initialization",
    "cloud_init.user": "username user_account .users",
    "cloud_init.password": "cipassword",
    "cloud_init.ssh_keys": "ssh_key ssh_authorized_keys authorized_keys ssh_public_keys .keys",
    "cloud_init.dns_servers": "nameserver nameservers dns .server .servers",
    "cloud_init.search_domains": "searchdomain searchdomains .domain",
    "cloud_init.upgrade": ".package_upgrade cloud_init_disable_upgrade_packages",
    "cloud_init.user_data": "cicustom user_data_file_id packages runcmd bootcmd write_files .users .timezone",
    "cloud_init.vendor_data": "vendor_data_file_id",
    "cloud_init.network_data": "network_data_file_id network_config",
    "cloud_init.meta_data": "meta_data_file_id",
    "cloud_init.drive_storage": "cloud_init_storage_pool .datastore_id",
    "config.SLOT.ro": "disks.readonly",
    "config.affinity": "cpu.affinity",
    "config.amd-sev": "amd_sev",
    "config.arch": "cpu.architecture",
    "config.args": "kvm_arguments qemu_additional_args",
    "config.audio0": "audio audio_device",
    "config.cpulimit": "cpu.limit",
    "config.cpuunits": "cpu.units",
    "config.hookscript": "hook_script_file_id",
    "config.keyboard": "keyboard_layout",
    "config.kvm": "disable_kvm",
    "config.rng0": "rng",
    "config.smbios1": "smbios",
    "config.tablet": "tablet_device",
    "config.vcpus": "cpu.hotplugged cpu.vcores",
    "config.virtiofs0": "virtiofs",
    # The other modules, and the connection settings.
    "snapshot": "snapname",
    "ram": "vmstate",
    "keep": "retention",
    "content": "content_type",
    "url": "image_url iso_url",
    "api_host": "endpoint proxmox_url pm_api_url api_url",
    "api_user": "pm_user",
    "api_password": "pm_password",
    "api_token_id": "api_token token token_id pm_api_token_id",
    "api_token_secret": "token_secret pm_api_token_secret",
    "validate_certs": "insecure insecure_skip_tls_verify pm_tls_insecure",
    "bastion": "ssh_bastion_host jump_host proxy_jump",
    # An entry of cloud_templates.
    **{f"vm.{name}": name for name in ("vmid", "memory", "disks", "nics", "ostype", "firmware", "tags", "config")},
    "vm.cpu": "cpu cores sockets",
    "windows.iso": "iso_file",
}

# Every key of a VM's config, on Proxmox VE 8 and 9 together.
_KEYS = """
    acpi affinity agent allow-ksm amd-sev arch args audio0 autostart balloon bios boot bootdisk cdrom cicustom
    cipassword citype ciupgrade ciuser cores cpu cpulimit cpuunits description efidisk0 freeze hookscript hostpci#
    hotplug hugepages ide# intel-tdx ipconfig# ivshmem keephugepages keyboard kvm localtime machine memory
    migrate_downtime migrate_speed name nameserver net# numa numa# onboot ostype parallel# protection reboot rng0 sata#
    scsi# scsihw searchdomain serial# shares smbios1 smp sockets spice_enhancements sshkeys startdate startup tablet
    tags tdf template tpmstate0 unused# usb# vcpus vga virtio# virtiofs# vmgenid vmstatestorage watchdog
"""
# The fields of a device that no option stands for.
_FIELDS = {
    "disks": "detect_zeroes model product queues rerror ro scsiblock shared snapshot vendor werror wwn bps_max_length "
    "bps_rd_max_length bps_wr_max_length iops_max_length iops_rd_max_length iops_wr_max_length",
    "pci": "device-id driver legacy-igd rombar romfile sub-device-id sub-vendor-id vendor-id",
    "cpu": "guest-phys-bits hidden hv-vendor-id level phys-bits",
}
PROXMOX_KEYS = _KEYS.split()
PROXMOX_FIELDS = {option: names.split() for option, names in _FIELDS.items()}
