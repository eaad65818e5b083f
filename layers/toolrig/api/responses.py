"""JSON responses."""

import json
from collections.abc import Mapping
from typing import Any

from starlette.responses import JSONResponse


def encode_json(content: Any) -> bytes:
    text = json.dumps(content, ensure_ascii=False, separators=(",", ":"))
    # A model or a tool can emit half a surrogate pair, which UTF-8 cannot hold.
    return text.encode(errors="replace")


class JsonResponse(JSONResponse):
    def render(self, content: Any) -> bytes:
        return encode_json(content)


def error_response(
    status: int, error_type: str, message: str, headers: Mapping[str, str] | None = None
) -> JsonResponse:
    return JsonResponse({"error": {"type": error_type, "message": message}}, status, headers)
