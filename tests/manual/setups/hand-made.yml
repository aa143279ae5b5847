---
- name: Make VMs without an owner, as another tool would have left them
  hosts: localhost
  gather_facts: false
  tasks:
    - name: Make a VM
      drawbridge.proxmox.vm:
        name: "{{ item.name }}"
        clone: debian-13
        node: pve1
        cpu: {cores: 2}
        memory: "{{ item.memory }}"
        tags: "{{ item.tags }}"
        state: started
        wait_for_address: auto
        wait_for_cloud_init: true
      loop:
        - {name: web01, memory: 2G, tags: [web]}
        - {name: web02, memory: 2G, tags: [web]}
        - {name: db01, memory: 8G, tags: [db]}
