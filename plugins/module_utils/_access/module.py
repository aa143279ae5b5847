"""The module behind the role access."""

from __future__ import annotations

from collections.abc import Iterator

from .._core.errors import Failure, invalid_option
from .._core.options import Params
from .._pve.cluster import Cluster, Storage
from .._pve.privileges import USES
from .._pve.session import Session
from .._pve.snippets.store import Place
from .._runner import Module, Plan
from .account import NodeAccount, parse_account, plan_account, reading
from .options import OPTIONS
from .plan import check_params, holds_secret, keeps_windows, plan_access, roles_of, token_of
from .remote import RemoteAccess
from .steps import AccessStep, AddToken, AllowContent, diff

_CONTENT = frozenset({"snippets", "import"})


def prepare(session: Session, params: Params) -> Plan[AccessStep]:
    check_params(params)
    params = _with_all_spelt_out(params, session.cluster)
    account = parse_account(params)
    token = token_of(params)
    if params["replace_token"] and token == session.cluster.api.login.identity:
        raise invalid_option(f"{token} cannot replace itself.", fix="Log in as an administrator.")
    remote = RemoteAccess(session, params)
    actual = remote.read(session.warn)
    steps = list(plan_access(params, actual))
    remote.check(steps)
    steps += _plan_storage(session, remote, params, account)
    remote.check([step for step in steps if isinstance(step, AllowContent)])
    if not holds_secret(params, actual) and not any(isinstance(step, AddToken) for step in steps):
        session.warn(
            f"{token} exists, and its secret is not in {params['token_file']}. If that is lost, run once with "
            "access_replace_token."
        )
    if keeps_windows(params, actual):
        session.warn(
            f"{token} may run any command in any guest with an agent, and keeps that right. Set access_uses to "
            "[vms, images] to take it away, or to [vms, windows, images] if the token sets up Windows."
        )
    privileges = sorted(roles_of(params, actual)[params["role"]])
    result = {"token": token, "token_file": params["token_file"], "privileges": privileges}
    return Plan(steps, remote.apply, diff, predict=result.copy, report=result.copy)


def _with_all_spelt_out(params: Params, cluster: Cluster) -> Params:
    """Sys.Modify is in no use, so not in `all`: a token that has it on / can add any privilege to its own role."""
    if "all" not in (params["uses"] or ()):
        return params
    for_seeds = [each.name for each in cluster.storages_for("iso", None)]
    return {**params, "uses": list(USES), "seed_storages": params["seed_storages"] or for_seeds}


def _plan_storage(
    session: Session, remote: RemoteAccess, params: Params, account: NodeAccount | None
) -> Iterator[AccessStep]:
    for name in params["seed_storages"]:
        session.cluster.require_storage(name, "iso", None)
    if params["storage"]:
        storage = _file_storage(session.cluster, params["storage"])
        if missing := _CONTENT - storage.content:
            yield AllowContent(storage.name, missing)
        if account:
            yield from _plan_accounts(session, remote, params, account, storage)


def _file_storage(cluster: Cluster, name: str) -> Storage:
    fitting = {each.name: each for each in cluster.storages.values() if each.snippet_directory}
    if name not in fitting:
        raise Failure(
            "storage_not_found",
            f"The cluster has no enabled storage {name} that holds files.",
            fix=f"Set access_storage to one of: {', '.join(sorted(fitting)) or 'none so far'}.",
        )
    return fitting[name]


def _plan_accounts(
    session: Session, remote: RemoteAccess, params: Params, account: NodeAccount, storage: Storage
) -> Iterator[AccessStep]:
    cluster, directory = session.cluster, str(storage.snippet_directory)
    if storage.shared and account.uid is None:
        raise invalid_option(
            f"{storage.name} is shared, so the account needs the same id on every node.",
            fix="Set access_ssh_uid to an id that is free on all of them.",
        )
    store = session.snippets
    for node in filter(storage.serves, cluster.nodes):
        if cluster.is_online(node):
            yield from plan_account(account, directory, node, remote.run(node, reading(account, directory)))
            store.check_writable(Place(storage, node))
        else:
            session.warn(f"Node {node} is offline, so it has no account yet. Run again when it is back.")


ACCESS = Module("_access", OPTIONS, prepare)
