# What made the VMs. The README takes them out of Terraform's hands.
terraform {
  required_providers {
    proxmox = { source = "bpg/proxmox" }
  }
}

locals {
  vms = {
    web01 = { node = "pve1", role = "web", memory = 2048, disk = 20, address = "192.0.2.51" }
    web02 = { node = "pve2", role = "web", memory = 2048, disk = 20, address = "192.0.2.52" }
    db01  = { node = "pve3", role = "db", memory = 8192, disk = 100, address = "192.0.2.61" }
  }
}

resource "proxmox_virtual_environment_vm" "fleet" {
  for_each = local.vms

  name      = each.key
  node_name = each.value.node
  tags      = ["prod", each.value.role]

  clone {
    vm_id     = 9000
    node_name = "pve1"
  }

  agent {
    enabled = true
  }

  cpu {
    cores = 2
    type  = "x86-64-v2-AES"
  }

  memory {
    dedicated = each.value.memory
  }

  disk {
    interface    = "scsi0"
    datastore_id = "local-lvm"
    size         = each.value.disk
    discard      = "on"
  }

  network_device {
    bridge = "vmbr0"
  }

  initialization {
    ip_config {
      ipv4 {
        address = "${each.value.address}/24"
        gateway = "192.0.2.1"
      }
    }

    user_account {
      username = "ops"
      keys     = [trimspace(file("~/.ssh/id_ed25519.pub"))]
    }
  }
}
