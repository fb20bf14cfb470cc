"""Tells another machine how to install this very copy of AgenArc."""

import base64
import csv
import hashlib
import io
import json
import zipfile
from importlib import metadata
from pathlib import Path
from urllib.parse import urlencode, urlsplit

from agenarc._base.paths import PACKAGE
from agenarc.errors import AgenArcError

_DISTRIBUTION = "agenarc-lab"
_WHEEL = "Wheel-Version: 1.0\nGenerator: agenarc\nRoot-Is-Purelib: true\nTag: py3-none-any\n"


def _distribution() -> metadata.Distribution:
    try:
        return metadata.distribution(_DISTRIBUTION)
    except metadata.PackageNotFoundError:
        raise AgenArcError("AgenArc is not installed. In its clone, run: pip install .") from None


def web_requirement() -> str | None:
    """Names the commit or archive that this copy came from, if it needs no disk or SSH key."""
    origin = json.loads(_distribution().read_text("direct_url.json") or "{}")
    url = origin.get("url", "")
    address = urlsplit(url)
    if address.scheme not in ("http", "https") or address.username or address.query:
        return None  # A user or a query may hold a token, which must not be committed.
    details = {"subdirectory": origin["subdirectory"]} if "subdirectory" in origin else {}
    if source := origin.get("vcs_info"):
        url = f"{source['vcs']}+{url}@{source['commit_id']}"
    elif digest := origin.get("archive_info", {}).get("hashes", {}).get("sha256"):
        details = {"sha256": digest} | details
    else:
        return None  # Without a hash, the address may hold something else tomorrow.
    return f"{_DISTRIBUTION} @ {url}#{urlencode(details, safe='/')}".removesuffix("#")


def as_wheel() -> tuple[str, bytes]:
    """Packs the installed files again, without the IDE's page, and gives a name and content."""
    installed = _distribution()
    stem = f"{_DISTRIBUTION.replace('-', '_')}-{installed.version}"
    files = _package_files(installed)
    for name in ("METADATA", "entry_points.txt", "licenses/LICENSE"):
        files[f"{stem}.dist-info/{name}"] = (installed.read_text(name) or "").encode()
    files[f"{stem}.dist-info/WHEEL"] = _WHEEL.encode()
    record = f"{stem}.dist-info/RECORD"
    files[record] = _record(files, record)
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as wheel:
        for name, content in files.items():
            wheel.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED)
    return f"{stem}-py3-none-any.whl", packed.getvalue()


def _package_files(installed: metadata.Distribution) -> dict[str, bytes]:
    # An editable install has its code in the clone, and its bundled files among the packages.
    folders = dict.fromkeys([Path(str(installed.locate_file(PACKAGE.name))), PACKAGE])
    return {
        name: path.read_bytes()
        for folder in folders
        for path in sorted(folder.rglob("*"))
        for name in [path.relative_to(folder.parent).as_posix()]
        if path.is_file() and "/__pycache__/" not in name and "/visualization/page/" not in name
    }


def _record(files: dict[str, bytes], own_name: str) -> bytes:
    rows = csv.writer(text := io.StringIO(), lineterminator="\n")
    for name, content in files.items():
        digest = base64.urlsafe_b64encode(hashlib.sha256(content).digest()).rstrip(b"=")
        rows.writerow([name, f"sha256={digest.decode()}", len(content)])
    rows.writerow([own_name, "", ""])
    return text.getvalue().encode()
