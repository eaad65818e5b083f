"""AWS clients, made on first use and kept for the life of the process."""

import threading
from functools import cache
from typing import Any

import boto3
from botocore.config import Config
from botocore.exceptions import ClientError, ConnectTimeoutError, EndpointConnectionError

_MAX_CONNECTIONS = 64
_making = threading.Lock()  # A boto3 session is not thread-safe; its clients are.


@cache
def client(service: str) -> Any:
    return _make(service, read_timeout=10, retries={"mode": "standard", "total_max_attempts": 4})


@cache
def lambda_client(read_timeout: int) -> Any:
    """A client that never retries: by default boto3 invokes again when its read timeout passes."""
    return _make("lambda", read_timeout=read_timeout, retries={"total_max_attempts": 1})


def _make(service: str, **options: Any) -> Any:
    config = Config(connect_timeout=3, tcp_keepalive=True, max_pool_connections=_MAX_CONNECTIONS, **options)
    with _making:
        return boto3.client(service, config=config)


def error_code(error: Exception) -> str | None:
    """The code of an error that a service answered with. Cheaper than `client.exceptions`, which builds classes."""
    return str(error.response["Error"].get("Code")) if isinstance(error, ClientError) else None


def never_ran(error: Exception) -> bool:
    """Whether an invoke that failed like this certainly did not start the function."""
    if isinstance(error, ClientError):
        return bool(error.response["ResponseMetadata"]["HTTPStatusCode"] < 500)
    return isinstance(error, EndpointConnectionError | ConnectTimeoutError)
