---
# ansible-galaxy collection build --output-path dist
# ansible-builder build --context dist/context --tag drawbridge-ee
version: 3

images:
  base_image:
    name: almalinux:9

dependencies:
  python_interpreter:
    package_system: python3.12
    python_path: /usr/bin/python3.12
  ansible_core:
    package_pip: ansible-core>=2.19,<2.23
  ansible_runner:
    package_pip: ansible-runner>=2.4
  # The collection brings ansible.windows and microsoft.ad, and names its Python libraries in requirements.txt.
  galaxy:
    collections:
      - name: collection/drawbridge-proxmox-0.2.0.tar.gz
        type: file
  # The extra `kerberos`. What is marked `compile` stays in the build stage.
  python:
    - gssapi>=1.8
    - krb5>=0.6
  system:
    - openssh-clients
    - krb5-libs
    - gcc [compile]
    - krb5-devel [compile]
    - python3.12-devel [compile]
  # The roles use only its PowerShell modules, and its bindep.txt names the headers of another Python.
  exclude:
    all_from_collections:
      - microsoft.ad

additional_build_files:
  - src: dist/drawbridge-proxmox-0.2.0.tar.gz
    dest: collection
