"""The options of the image module."""

from __future__ import annotations

from .._core.options import Option

OPTIONS = (
    Option(
        "name",
        "str",
        "The file name on the storage, of letters, digits and V(_.-). The default is the last part of O(url) or "
        "O(src).\n"
        "A cloud image that ends in V(.img) is treated as qcow2, and saved as V(.qcow2).",
    ),
    Option(
        "url",
        "str",
        "An HTTP or HTTPS address that the node downloads from. An ISO may be compressed with gz, zst, bz2 or lzo.\n"
        "Credentials in it are kept out of Ansible's output, but Proxmox VE writes them to its own task log.",
        no_log=True,
    ),
    Option(
        "src",
        "path",
        "A file on the controller to upload. It is looked up in the same places as for M(ansible.builtin.copy).",
    ),
    Option(
        "checksum",
        "str",
        "The checksum of the file at O(url) or O(src), as V(sha256:<hex>). md5, sha1, sha224, sha384 and sha512 work "
        "too.\n"
        "It is checked when the file is transferred. A file that is already stored is checked only with O(verify).",
    ),
    Option(
        "content",
        "str",
        "The storage's content type. The default is V(iso) for a name that ends in V(.iso), and otherwise V(import).",
        choices=("iso", "import"),
    ),
    Option(
        "storage",
        "str",
        "The storage. The default is V(local), or else the first storage that allows the content type.",
    ),
    Option(
        "node", "str", "The node. The default is every node that has the storage, or one node if the storage is shared."
    ),
    Option("state", "str", "Whether the file should exist.", default="present", choices=("present", "absent")),
    Option(
        "verify",
        "bool",
        "Have the node read the stored file and compare it with O(checksum). It requires O(url).\n"
        "This starts a Proxmox VE task that changes nothing, also in check mode.",
        default=False,
    ),
    Option(
        "force",
        "bool",
        "Replace a stored file on every run, unless O(verify) finds it correct. With O(url), the old file is removed "
        "first.\n"
        "With O(state=absent), remove an ISO even if it is in a VM's CD drive.",
        default=False,
    ),
    Option("validate_url_certs", "bool", "Whether the node checks the certificate of O(url).", default=True),
    Option(
        "timeout", "int", "The longest wait, in seconds, for each Proxmox VE task, such as a download.", default=3600
    ),
)
