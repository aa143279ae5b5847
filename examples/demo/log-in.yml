---
# Runs after drawbridge.proxmox.up, in the same command. It needs no address, connection, host key or wait.
- name: Log in to every machine
  hosts: all
  gather_facts: false
  tasks:
    - name: Ask who is logged in, over SSH or WinRM
      ansible.builtin.raw: "{{ question[provision_machine.os] }}"
      vars:
        question:
          linux: echo "$(id -un)@$(uname -n)"
          windows: Write-Output "$env:USERDOMAIN\$env:USERNAME"
        # An account of the domain, which only a member lets in.
        ansible_winrm_user: "{{ lookup('env', 'LAB_DOMAIN_ADMIN_USER') }}"
        ansible_winrm_password: "{{ lookup('env', 'LAB_DOMAIN_ADMIN_PASSWORD') }}"
      register: login
      changed_when: false

    - name: Show the answers  # noqa: run-once[task]
      ansible.builtin.debug:
        msg: |-
          {% for host in ansible_play_hosts | sort %}
          {{ host }} let us in as {{ hostvars[host].login.stdout | trim }}
          {% endfor %}
      run_once: true
