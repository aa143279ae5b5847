"""Which connection settings lead to the same cluster, and what each cluster is called. Pure."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import combinations

from ....module_utils._core.api_hosts import DEFAULT_PORT, parse_api_hosts
from ....module_utils._core.errors import Failure, invalid_option
from ....module_utils._core.options import Params
from ....module_utils._ssh.shared.route import host_and_port, parse_bastions, parse_socks_proxy

NAME_VARIABLE = "proxmox_cluster"
# No other setting has a say in where a request ends up.
OF_THE_WAY = ("api_host", "api_port", "bastion", "socks_proxy", "ssh_config")


@dataclass(frozen=True, order=True)
class Way:
    """Where some settings lead, whatever the order of their lists and whoever logs in. It holds no secret."""

    addresses: tuple[tuple[str, int], ...]
    hops: tuple[tuple[str, ...], ...] = ()  # the proxy and the bastions, each with its alternatives
    ssh_config: str = ""  # which can give a name any meaning
    name: str = field(default="", repr=False)  # proxmox_cluster

    def has_the_route_of(self, other: Way) -> bool:
        if (len(self.hops), self.ssh_config) != (len(other.hops), other.ssh_config):
            return False
        return all(set(own) & set(others) for own, others in zip(self.hops, other.hops, strict=True))

    def meets(self, other: Way) -> bool:
        return self.has_the_route_of(other) and bool(set(self.addresses) & set(other.addresses))

    def described(self, detail: int) -> str:
        host, port = self.addresses[0]
        address = host if port == DEFAULT_PORT else host_and_port(host, port)
        route = f"via {','.join(hop[0] for hop in self.hops)}" if self.hops else ""
        return " ".join(filter(None, [address, route, self.ssh_config and f"with {self.ssh_config}"][: detail + 1]))


@dataclass(frozen=True)
class ClusterIdentity:
    """What a cluster says of itself. A node that has left one keeps its CA, so the nodes count too."""

    authority: str = field(repr=False)
    nodes: tuple[str, ...]
    addresses: tuple[str, ...] = ()  # of the nodes, if the user may see them

    def contradicts(self, other: ClusterIdentity) -> bool:
        """Clones of one installation differ only in their addresses."""
        is_elsewhere = self.addresses and other.addresses and not set(self.addresses) & set(other.addresses)
        return (self.authority, self.nodes) != (other.authority, other.nodes) or bool(is_elsewhere)

    def has_a_node_at(self, other: Way, own: Way) -> bool:
        """`own` is the way on which it said so. Where that is pve1.example.com, pve2 is pve2.example.com."""
        known = {(address, port) for address in self.addresses for _host, port in own.addresses}
        for host, port in own.addresses:
            first, dot, domain = host.partition(".")
            known |= {(f"{node}{dot}{domain}", port) for node in self.nodes if first in self.nodes}
        return own.has_the_route_of(other) and bool(known & set(other.addresses))


def way_of(settings: Params, name: str = "") -> Way | None:
    """None for settings that lead nowhere. Whatever uses them says why."""
    try:
        addresses = sorted((each.host.lower(), int(each.port)) for each in parse_api_hosts(settings))
        proxy, bastions = parse_socks_proxy(settings, "socks_proxy"), parse_bastions(settings.get("bastion"))
    except (Failure, TypeError, ValueError):
        return None
    hops = [[_place(proxy.host, proxy.port)]] if proxy else []
    hops += ([_place(each.host, each.port) for each in hop.choices] for hop in bastions)
    route = tuple(tuple(sorted(hop)) for hop in hops)
    return Way(tuple(addresses), route, str(settings.get("ssh_config") or ""), name) if addresses else None


def cluster_name(value: object, where: str) -> str:
    name = "" if value is None else str(value).strip()
    if isinstance(value, (bool, list, dict)) or not name.isprintable():
        raise invalid_option(f"{where} is not one line of text.", fix="Give the cluster a short name, such as fra.")
    return name


def sort_out(ways: Collection[Way], identities: Mapping[Way, ClusterIdentity]) -> list[list[Way]]:
    """The ways of each cluster. `identities` has those that were asked, and have answered."""
    clusters: list[list[Way]] = []
    for way in sorted(ways):
        joined = [each for each in clusters if any(_is_same(way, other, identities) for other in each)]
        merged = sorted([way, *(other for each in joined for other in each)])
        clusters = [*(each for each in clusters if each not in joined), merged]
    return sorted(clusters)


def look_apart(settings: Iterable[Params]) -> bool:
    """Whether they lead to several clusters, as far as is known without asking."""
    return len(sort_out({way for each in settings if (way := way_of(each))}, {})) > 1


def names_of(clusters: Sequence[Sequence[Way]]) -> list[str]:
    """The given name, or else as much of the way as it takes to tell them all apart."""
    given = [next(filter(None, (way.name for way in ways)), "") for ways in clusters]
    for detail in range(3):
        names = [name or ways[0].described(detail) for name, ways in zip(given, clusters, strict=True)]
        if len(set(names)) == len(names):
            return names
    return [name if names.count(name) == 1 else f"{name} #{number}" for number, name in enumerate(names, start=1)]


def misnamed(clusters: Sequence[Sequence[Way]], identities: Mapping[Way, ClusterIdentity]) -> Iterator[Failure]:
    """Either is what a group that lacks one of its settings looks like."""
    for ways in clusters:
        if len(names := sorted({way.name for way in ways} - {""})) > 1:
            yield invalid_option(
                f"proxmox_cluster is {' for some hosts and '.join(names)} for others, and their settings all lead "
                f"to the one cluster at {ways[0].described(1)}.",
                fix="Give each cluster's hosts its own proxmox_api_host or proxmox_bastion, or else the same name.",
            )
    for one, other in combinations(sorted(way for way in identities if way.name), 2):
        if one.name == other.name and identities[one].contradicts(identities[other]):
            yield invalid_option(
                f"proxmox_cluster is {one.name} for hosts of different clusters: {one.described(1)} and "
                f"{other.described(1)}.",
                fix="Give each cluster a name of its own, or correct the hosts' connection settings.",
            )
            return


def _is_same(one: Way, other: Way, identities: Mapping[Way, ClusterIdentity]) -> bool:
    """A copy of a whole cluster says the same of itself, so two names outrank that."""
    said = [(identities[own], own, rest) for own, rest in ((one, other), (other, one)) if own in identities]
    if len(said) == 2 and said[0][0].contradicts(said[1][0]):
        return False
    if one.meets(other) or any(identity.has_a_node_at(rest, own) for identity, own, rest in said):
        return True
    return one.name == other.name if one.name and other.name else len(said) == 2


def _place(host: str, port: int | None) -> str:
    return host.lower() if port in (None, 22) else host_and_port(host.lower(), port)
