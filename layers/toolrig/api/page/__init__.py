"""The chat page: static files, served without authentication."""

from toolrig.api.page.route import router

__all__ = ["router"]
