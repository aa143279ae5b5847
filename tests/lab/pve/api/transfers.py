"""Getting ISOs and disk images onto a storage, and asking about one volume."""

import hashlib
import http.client
import io
import ipaddress
import re
import ssl
import tempfile
import zlib
from base64 import b64encode
from bz2 import decompress as bunzip
from contextlib import closing
from dataclasses import replace
from functools import partial
from gzip import decompress as gunzip
from pathlib import Path
from urllib.parse import unquote, urljoin, urlsplit

from .. import figures, rights
from ..errors import ApiError, bad_parameters, forbidden, not_simulated
from ..request import Request
from ..routes import needs, route
from ..schema.fields import FLAG, STORAGE, choice, required, text
from ..workers import Worker, spawn

CHUNK = 1 << 20

_HERE = "/nodes/{node}/storage/{storage}"
_FILE = {
    "content": required(choice("iso vztmpl import") | {"format": "pve-storage-content"}),
    "filename": required(text(maxLength=255)),
    "checksum": text(requires="checksum-algorithm"),
    "checksum-algorithm": choice("md5 sha1 sha224 sha256 sha384 sha512") | {"requires": "checksum"},
}
_UPLOAD = _FILE | {"tmpfilename": text(pattern="/var/tmp/pveupload-[0-9a-f]+")}
_DOWNLOAD = _FILE | {"url": required(text(pattern="https?://.*")), "compression": text(), "verify-certificates": FLAG}
_ENDINGS = {
    "iso": (r".+\.(?i:iso|img)", "wrong file extension"),
    "import": (r".+\.(ova|qcow2|raw|vmdk)", "invalid filename or wrong extension"),
}
_MAGIC = {"qcow2": b"QFI\xfb", "vmdk": b"KDMV"}
_UNPACK = {"gz": gunzip, "bz2": bunzip}
_WGET_NETWORK, _WGET_TLS, _WGET_LOGIN, _WGET_SERVER = 4, 5, 6, 8


def spooled(tmpfilename: str) -> Path:
    """Where the file is that Proxmox would have in /var/tmp."""
    return Path(tempfile.gettempdir()) / Path(tmpfilename).name


def write_sparse(file: io.BufferedWriter, data: bytes) -> None:
    """Leave a hole for zeros, so that a test's huge, empty ISO takes no room."""
    if data == bytes(len(data)):
        file.truncate(file.seek(len(data), io.SEEK_CUR))
    else:
        file.write(data)


@route("GET", f"{_HERE}/content/{{volume}}", fields={"storage": STORAGE})
def attributes(request: Request) -> dict[str, object]:
    """The size is what a guest would see, not the file's."""
    storages, storage, volume = request.state.storages, request.params["storage"], request.params["volume"]
    volid = volume if ":" in volume.partition("/")[0] else f"{storage}:{volume}"
    if not volid.startswith(f"{storage}:"):
        raise ApiError(f"storage ID mismatch ({storage} != {volid.partition(':')[0]})")
    rights.check_volume(request, volid)
    name = storages.parse(volid)
    if disk := storages.find(request.node, volid):
        where = f"{name.storage.path}/images/{name.owner}" if name.storage.path else "/dev/pve"
        return {"path": f"{where}/{name.name}", "size": disk.size, "used": disk.size // 100, "format": disk.format}
    if name.content == "images" or not (file := storages.file(request.node, volid)).is_file():
        raise ApiError(f"volume_size_info on '{volid}' failed - no format")
    format = file.suffix[1:] if name.content == "import" and file.suffix[1:] in _MAGIC else "raw"
    size = int.from_bytes(_head(file)[24:32]) if format == "qcow2" else file.stat().st_size
    if not size:
        raise ApiError(f"volume '{volid}' has size zero")
    return {"path": _as_the_node_sees(request, file), "size": size, "used": file.stat().st_size, "format": format}


@route("POST", f"{_HERE}/upload", needs("/storage/{storage}", "Datastore.AllocateTemplate"), _UPLOAD)
def upload(request: Request) -> str:
    """The task runs on the node that took the request, and writes over the file in place."""
    storage, content = request.state.storages[request.params["storage"]], request.params["content"]
    if storage.path is None:
        raise ApiError(f"can't upload to storage type '{storage.type}'")
    if "tmpfilename" not in request.params:
        raise ApiError("missing temporary file name")
    source, target = spooled(request.params["tmpfilename"]), _target(request)
    if content not in storage.content:
        raise ApiError(f"storage '{storage.name}' does not support '{content}' content")

    def work(worker: Worker) -> None:
        worker.say(f"starting file import from: {request.params['tmpfilename']}")
        try:
            with worker.state.unlocked():
                _check_sum(request, source)
                _check_format(source, target)
            worker.say(f"target file: {_as_the_node_sees(request, target)}")
            _copy(worker, source, target)
        finally:
            source.unlink()
        worker.say("finished file import successfully")

    return spawn(replace(request, params={"node": request.answering_node}), "imgcopy", work, "")


def _copy(worker: Worker, source: Path, target: Path) -> None:
    with source.open("rb") as reader, target.open("wb") as writer:
        try:
            worker.labour()
        except ApiError:
            target.unlink()
            raise
        with worker.state.unlocked():
            for data in iter(partial(reader.read, CHUNK), b""):
                write_sparse(writer, data)


def _may_download(request: Request) -> None:
    request.require(f"/storage/{request.params['storage']}", "Datastore.AllocateTemplate")
    administers = request.may("/", "Sys.Audit") and request.may("/", "Sys.Modify")
    if not administers and not request.may(f"/nodes/{request.node}", "Sys.AccessNetwork"):
        raise forbidden()


@route("POST", f"{_HERE}/download-url", _may_download, _DOWNLOAD)
def download(request: Request) -> str:
    """The log quotes the whole URL. A file that exists is hashed or refused, and never replaced."""
    storage, content = request.state.storages[request.params["storage"]], request.params["content"]
    if storage.path is None:
        raise ApiError(f"can't upload to storage type '{storage.type}', not a file based storage!")
    if content not in storage.content:
        raise ApiError(f"storage '{storage.name}' is not configured for content-type '{content}'")
    target = _target(request)
    shown = _as_the_node_sees(request, target)

    def work(worker: Worker) -> None:
        if "compression" in request.params and content != "iso":
            raise ApiError(f"decompression not supported for {content}")
        worker.say(f"downloading {request.params['url']} to {shown}")
        if not target.is_file():
            _download(request, worker, target)
            worker.say(f"download of '{request.params['url']}' to '{shown}' finished")
        elif "checksum" in request.params:
            _check_sum(request, target, ", aborting")
            worker.say("calculating checksum of existing file...OK, got correct file already, no need to download")
        else:
            raise ApiError(f"refusing to override existing file '{shown}'")

    return spawn(request, "download", work, target.name)


def _download(request: Request, worker: Worker, target: Path) -> None:
    temporary = target.with_name(f"{target.name}.tmp_dwnl.{worker.task.pid}")
    try:
        worker.labour(figures.of_a_download())
        with worker.state.unlocked():
            temporary.write_bytes(_wget(worker, request.params["url"], request.flag("verify-certificates", True)))
        _check_sum(request, temporary)
        if compression := request.params.get("compression"):
            temporary.write_bytes(_unpacked(temporary.read_bytes(), compression))
        _check_format(temporary, target, "failed to verify file: ")
        temporary.rename(target)
    finally:
        temporary.unlink(missing_ok=True)


def _wget(worker: Worker, url: str, verify: bool) -> bytes:
    exit_code = _WGET_SERVER
    try:
        for _redirect in range(20):
            response, body = _get(url, verify)
            worker.say(f"HTTP request sent, awaiting response... {response.status} {response.reason}")
            if response.status == 200:
                return body
            if "Location" not in response.headers:
                exit_code = _WGET_LOGIN if response.status == 401 else _WGET_SERVER
                break
            url = urljoin(url, response.headers["Location"])
            worker.say(f"Location: {url} [following]")
    except (OSError, http.client.HTTPException) as error:
        worker.say(f"failed: {error}.")
        exit_code = _WGET_TLS if isinstance(error, ssl.SSLError) else _WGET_NETWORK
    raise ApiError(f"download failed: exit code {exit_code}")


def _get(url: str, verify: bool) -> tuple[http.client.HTTPResponse, bytes]:
    parts = urlsplit(url)
    host = loopback_address(parts.hostname or "")
    connection = http.client.HTTPConnection(host, parts.port, timeout=30)
    if parts.scheme == "https":
        tls = ssl.create_default_context()
        if not verify:
            tls.check_hostname, tls.verify_mode = False, ssl.CERT_NONE
        connection = http.client.HTTPSConnection(host, parts.port, timeout=30, context=tls)
    login = b64encode(unquote(f"{parts.username}:{parts.password or ''}").encode()).decode()
    with closing(connection):
        headers = {"Authorization": f"Basic {login}"} if parts.username else {}
        connection.request("GET", f"{parts.path or '/'}?{parts.query}".removesuffix("?"), headers=headers)
        response = connection.getresponse()
        return response, response.read()


def loopback_address(host: str) -> str:
    """The address to dial. The simulator resolves no names, and reaches nothing but loopback."""
    try:
        address = ipaddress.ip_address("127.0.0.1" if host == "localhost" else host)
    except ValueError:
        raise OSError(f"unable to resolve host address '{host}'") from None
    if not address.is_loopback:
        raise OSError("Network is unreachable")
    return str(address)


def _unpacked(data: bytes, compression: str) -> bytes:
    if compression not in _UNPACK:
        raise not_simulated(f"the compression '{compression}'")
    try:
        return _UNPACK[compression](data)
    except (OSError, EOFError, ValueError, zlib.error) as error:
        raise ApiError("command failed: exit code 1") from error


def _target(request: Request) -> Path:
    storages, content = request.state.storages, request.params["content"]
    if content not in _ENDINGS:
        raise not_simulated("storing container templates")
    name = re.sub(r"[^a-zA-Z0-9_.-]", "_", re.sub(r"^.*[/\\]", "", request.params["filename"]))
    pattern, complaint = _ENDINGS[content]
    if not re.fullmatch(pattern, name):
        raise bad_parameters({"filename": complaint})
    storages.activate(request.node)
    return storages.folder(request.node, storages[request.params["storage"]], content) / name


def _as_the_node_sees(request: Request, file: Path) -> str:
    folder = "template/iso" if file.parent.name == "iso" else file.parent.name
    return f"{request.state.storages[request.params['storage']].path}/{folder}/{file.name}"


def _check_sum(request: Request, file: Path, remark: str = "") -> None:
    if expected := request.params.get("checksum"):
        with file.open("rb") as reader:
            actual = hashlib.file_digest(reader, request.params["checksum-algorithm"]).hexdigest()
        if actual != expected.lower():
            raise ApiError(f"checksum mismatch: got '{actual}' != expect '{expected}'{remark}")


def _check_format(file: Path, target: Path, prefix: str = "") -> None:
    """qemu-img is told the format that the name declares, so anything passes as raw."""
    if not _head(file).startswith(_MAGIC.get(target.suffix[1:], b"")):
        raise ApiError(f"{prefix}failed to query file information with qemu-img")


def _head(file: Path) -> bytes:
    with file.open("rb") as reader:
        return reader.read(32)
