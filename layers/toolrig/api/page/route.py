"""`GET /` is the page, and `GET /?asset=NAME` its script or its stylesheet.

A URL that is only a query resolves under any stage or base path, with or without a trailing slash. A path
would not, and API Gateway does not always tell a function which base path was used.
"""

from fastapi import APIRouter, Request, Response

from toolrig.agent.errors import NotFound
from toolrig.api.page.assets import load_site
from toolrig.api.responses import accepts_gzip

router = APIRouter(include_in_schema=False)

_POLICY = (
    "default-src 'none'",
    "script-src 'self'",
    "style-src 'self'",
    "connect-src 'self'",
    "img-src data:",  # the tab's icon
    "base-uri 'none'",
    "form-action 'none'",
    "frame-ancestors 'none'",
    "require-trusted-types-for 'script'",
    "trusted-types 'none'",
)
_HEADERS = {
    "Content-Security-Policy": "; ".join(_POLICY),
    "Cross-Origin-Opener-Policy": "same-origin",
    "Referrer-Policy": "no-referrer",
    "Vary": "Accept-Encoding",
    "X-Content-Type-Options": "nosniff",
    "X-DNS-Prefetch-Control": "off",
}


@router.api_route("/", methods=["GET", "HEAD"])
async def page(request: Request) -> Response:
    site = load_site()
    name = request.query_params.get("asset")
    asset = site.page if name is None else site.assets.get(name)
    if asset is None:
        raise NotFound("unknown_asset", "That file is not part of this version of the page. Reload the page.")

    # An asset's name holds its digest, so a browser never needs to ask for it twice.
    caching = "no-cache" if name is None else "public, max-age=31536000, immutable"
    headers = {**_HEADERS, "Cache-Control": caching, "ETag": f'W/"{asset.digest}"'}
    if f'"{asset.digest}"' in request.headers.get("if-none-match", ""):
        return Response(status_code=304, headers=headers)
    if accepts_gzip(request.headers.get("accept-encoding", "")):
        return Response(
            asset.gzipped, media_type=asset.media_type, headers={**headers, "Content-Encoding": "gzip"}
        )
    return Response(asset.body, media_type=asset.media_type, headers=headers)
