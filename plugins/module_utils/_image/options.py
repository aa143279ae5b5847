"""The options of the image module."""

from __future__ import annotations

from .._core.options import Option

OPTIONS = (
    Option(
        "name",
        "str",
        "File name on the storage, of letters, digits and V(_.-). Without it, the last part of O(url) or O(src).\n"
        "A cloud image that ends in V(.img) is taken for qcow2, and saved as V(.qcow2).",
    ),
    Option(
        "url",
        "str",
        "An HTTP or HTTPS address that the node downloads from. An ISO may be compressed with gz, zst, bz2 or lzo.\n"
        "Credentials in it are kept out of Ansible's output, but Proxmox VE writes them to its own task log.",
        no_log=True,
    ),
    Option("src", "path", "A file on the controller to upload. Looked up as M(ansible.builtin.copy) does."),
    Option(
        "checksum",
        "str",
        "Checksum of the file at O(url) or O(src), as V(sha256:<hex>). Also md5, sha1, sha224, sha384 and sha512.\n"
        "It is checked when the file is transferred. A file that is already stored is checked only with O(verify).",
    ),
    Option(
        "content",
        "str",
        "The storage's content type. Without it, V(iso) for a name that ends in V(.iso), and else V(import).",
        choices=("iso", "import"),
    ),
    Option("storage", "str", "The storage. Without it, V(local), or else the first that allows the content."),
    Option("node", "str", "The node. Without it, every node that has the storage, or one node if it is shared."),
    Option("state", "str", "Whether the file should exist.", default="present", choices=("present", "absent")),
    Option(
        "verify",
        "bool",
        "Have the node compare a stored file with O(checksum), which reads all of it. Needs O(url).\n"
        "This starts a Proxmox task that changes nothing, in check mode too.",
        default=False,
    ),
    Option(
        "force",
        "bool",
        "Replace a stored file on every run, unless O(verify) finds it correct. With O(url), it is removed first.\n"
        "With O(state=absent), remove an ISO although it is in a VM's CD drive.",
        default=False,
    ),
    Option("validate_url_certs", "bool", "Whether the node checks the certificate of O(url).", default=True),
    Option("timeout", "int", "Seconds that each Proxmox task, such as a download, may take.", default=3600),
)
