"""The page's files as they are served: one document, one script and one stylesheet."""

import gzip
import hashlib
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path

from toolrig.api.page.modules import join_modules

_STATIC = Path(__file__).with_name("static")


@dataclass(frozen=True)
class Asset:
    media_type: str
    body: bytes

    @cached_property
    def digest(self) -> str:
        return hashlib.sha256(self.body).hexdigest()[:16]

    @cached_property
    def gzipped(self) -> bytes:
        return gzip.compress(self.body, compresslevel=6, mtime=0)


@dataclass(frozen=True)
class Site:
    page: Asset
    assets: dict[str, Asset]


@cache
def load_site() -> Site:
    """Reads the files when the page is first asked for, so that API calls never pay for it."""
    script = Asset("text/javascript", join_modules(_STATIC / "scripts" / "main.js").encode())
    styles = Asset("text/css", b"\n".join(path.read_bytes() for path in sorted(_STATIC.glob("styles/*.css"))))
    document = (_STATIC / "index.html").read_text(encoding="utf-8")
    assets = {}
    for suffix, asset in (("js", script), ("css", styles)):
        name = f"page.{asset.digest}.{suffix}"
        assets[name] = asset
        document = document.replace(f"?asset=page.{suffix}", f"?asset={name}")
    return Site(Asset("text/html", document.encode()), assets)
