"""Logging in, and asking what one may do."""

from typing import Any

from ..request import Request
from ..routes import route
from ..schema.fields import FLAG, each, required, text

_LOGIN = {
    "username": required(text(maxLength=64)),
    "password": required(text()),
    "realm": text("pve-realm", maxLength=32),
    "path": text(maxLength=64, requires="privs"),
    "privs": text("pve-priv-list", maxLength=64, requires="path"),
    "new-format": FLAG,
    **each("otp tfa-challenge", text()),
}
_TOP_PATHS = ("/", "/access", "/access/groups", "/nodes", "/pool", "/sdn", "/storage", "/vms")


@route("POST", "/access/ticket", fields=_LOGIN)
def log_in(request: Request) -> dict[str, Any]:
    user = request.params["username"]
    if "realm" in request.params and "@" not in user:
        user += f"@{request.params['realm']}"
    name, ticket = request.state.access.log_in(user, request.params["password"])
    return {"username": user, "ticket": name, "CSRFPreventionToken": ticket.csrf, "cap": {}, "clustername": "lab"}


@route("GET", "/access/domains")
def realms(_request: Request) -> list[dict[str, str]]:
    return [
        {"realm": "pam", "type": "pam", "comment": "Linux PAM standard authentication"},
        {"realm": "pve", "type": "pve", "comment": "Proxmox VE authentication server"},
    ]


@route("GET", "/access/permissions", fields={"path": text(), "userid": text(pattern=r"[^\s:/]+@[A-Za-z][\w.!-]+")})
def permissions(request: Request) -> dict[str, dict[str, int]]:
    access = request.state.access
    who = request.params.get("userid", request.caller)
    if request.caller not in (who, who.partition("!")[0]):
        request.require("/access", "Sys.Audit")
    if path := request.params.get("path"):
        return {path: access.privileges(who, path)}
    members = [f"/vms/{vmid}" for pool in access.pools.values() for vmid in pool.vmids]
    found = {path: access.privileges(who, path) for path in (*_TOP_PATHS, *access.acl, *members)}
    return {path: privileges for path, privileges in found.items() if privileges}
