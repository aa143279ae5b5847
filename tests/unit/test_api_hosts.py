import pytest

from ansible_collections.drawbridge.proxmox.plugins.module_utils._core.errors import Failure
from ansible_collections.drawbridge.proxmox.plugins.module_utils._core.settings import parse_login, resolve_settings

SECRET = "01234567-89ab-cdef-0123-456789abcdef"


def login(**settings):
    return parse_login(resolve_settings({"api_token_id": f"a@pve!b={SECRET}", "api_host": "a", **settings}, {}, {}))


@pytest.mark.parametrize(
    ("written", "addresses"),
    [
        (["a", "b:1"], ["a:443", "b:1"]),
        (" a , https://b:1/#v1:0, ", ["a:443", "b:1"]),
        (["a,b", "A:443"], ["a:443", "b:443"]),
        ("::1,[::2]:1", ["[::1]:443", "[::2]:1"]),
    ],
)
def test_several_hosts(written, addresses):
    assert [each.address for each in login(api_host=written, api_port=443).hosts] == addresses


@pytest.mark.parametrize(
    "settings",
    [
        *({"api_host": text} for text in ("a b", "a\nb", "a|b", "a;b", "['a', 'b']", "a,http://b", "a,b:port")),
        {"api_host": [{"host": "a"}]},
        {"api_host": [["a", "b"]]},
        {"api_host": ["a", SECRET.replace("0", "1"), "b"]},
        {"api_fingerprint": ["0" * 64, "0" * 63]},
        {"api_fingerprint": ","},
        {"api_fingerprint": ["", None]},
    ],
    ids=repr,
)
def test_what_is_refused(settings):
    with pytest.raises(Failure) as caught:
        login(**settings)
    assert caught.value.code == "invalid_option"


@pytest.mark.parametrize("written", [[], ",", [""]])
def test_an_empty_list_is_no_host(written):
    with pytest.raises(Failure, match="api_host has no value"):
        login(api_host=written)
