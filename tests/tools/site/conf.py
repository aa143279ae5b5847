"""Sphinx's configuration."""

import re
from importlib.metadata import version as installed_version
from typing import Any

from docutils import nodes
from sphinx.application import Sphinx

project = "drawbridge.proxmox"
release = installed_version("drawbridge-proxmox")
extensions = ["myst_parser", "sphinx_antsibull_ext", "sphinx_copybutton"]
highlight_language = "YAML+Jinja"
smartquotes = False  # it would make a dash of the -- in an option

# pages.py has pointed the links at the HTML, and links.py checks them there.
myst_all_links_external = True
myst_heading_anchors = 4

html_theme = "furo"
html_title = f"{project} {release}"
html_static_path = ["static"]
html_css_files = ["manual.css"]
html_copy_source = html_show_copyright = html_show_sphinx = html_use_index = False
html_theme_options: dict[str, Any] = {"top_of_page_buttons": []}
copybutton_exclude = ".gp, .go"  # a console block's prompts and output


def _anchors_as_on_a_git_host(_app: Sphinx, document: nodes.document) -> None:
    """Sphinx would make #domain-join of the heading domain_join."""
    for section in document.findall(nodes.section):
        if slug := section.get("slug"):
            section["ids"] = list(dict.fromkeys([slug, *section["ids"]]))


def _ansibles_own(_app: Sphinx, _env: Any, reference: nodes.Element, text: nodes.Element) -> nodes.Element | None:
    """Intersphinx would download the index of Ansible's manual. A plugin's address there follows from its name."""
    target = reference["reftarget"]
    if "drawbridge" in target:
        return None
    if plugin := re.fullmatch(r"ansible_collections\.(\w+)\.(\w+)\.(\w+)", target):
        address = f"https://docs.ansible.com/ansible/latest/collections/{'/'.join(plugin.groups())}.html"
        return nodes.reference("", "", text, refuri=address)
    return text


def setup(app: Sphinx) -> None:
    app.connect("doctree-read", _anchors_as_on_a_git_host, priority=400)
    app.connect("missing-reference", _ansibles_own)
