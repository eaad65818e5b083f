"""The clients' short cuts: they save what they are meant to, and change nothing else."""

import json
import ssl
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import boto3
import certifi
import pytest
from botocore.exceptions import ClientError, SSLError

from benchmarks.speed.certificates import make_tls
from toolrig.aws import clients

PAGE = {
    "Items": [{"name": {"S": "東京"}, "seq": {"N": "1"}, "tools": {"L": [{"M": {"on": {"BOOL": True}}}]}}],
    "Count": 1,
    "LastEvaluatedKey": {"name": {"S": "東京"}},
}
MISSING = {"__type": "com.amazonaws.dynamodb.v20120810#ResourceNotFoundException", "message": "No table."}


class Handler(BaseHTTPRequestHandler):
    """HTTP/1.0, so each request has a connection of its own."""

    def do_POST(self):
        is_missing = b"missing" in self.rfile.read(int(self.headers["Content-Length"]))
        body = json.dumps(MISSING if is_missing else PAGE).encode()
        self.send_response(400 if is_missing else 200)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


@pytest.fixture(autouse=True)
def aws(tmp_path, monkeypatch):
    forget_clients()
    tls, bundle = make_tls(tmp_path)
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.socket = tls.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        monkeypatch.setenv("AWS_ENDPOINT_URL", f"https://127.0.0.1:{server.server_port}")
        monkeypatch.setenv("AWS_CA_BUNDLE", str(bundle))
        yield server
        server.shutdown()
    forget_clients()


def forget_clients():
    clients.client.cache_clear()
    clients.lambda_client.cache_clear()


def invoke(read_timeout):
    return clients.lambda_client(read_timeout).invoke(FunctionName="tool", Payload=b"{}")["StatusCode"]


def test_the_trusted_certificates_are_read_once_for_all_connections(monkeypatch):
    reads, read = [], ssl.SSLContext.load_verify_locations
    monkeypatch.setattr(ssl.SSLContext, "load_verify_locations", lambda *given: reads.append(read(*given)))
    clients.client("dynamodb").scan(TableName="table")
    assert [invoke(1), invoke(1), invoke(2)] == [200] * 3
    assert len(reads) == 1


def test_a_client_trusts_only_its_own_bundle(monkeypatch):
    assert invoke(1) == 200
    monkeypatch.setenv("AWS_CA_BUNDLE", certifi.where())
    with pytest.raises(SSLError, match="CERTIFICATE_VERIFY_FAILED"):
        invoke(2)


def test_a_certificate_for_another_name_is_refused(aws, monkeypatch):
    assert invoke(1) == 200
    monkeypatch.setenv("AWS_ENDPOINT_URL", f"https://localhost:{aws.server_port}")
    with pytest.raises(SSLError, match="localhost"):
        invoke(2)


def test_a_client_with_other_insides_is_left_as_it_was_made(monkeypatch):
    plain = boto3.client("lambda")
    monkeypatch.setattr(boto3, "client", lambda *_, **__: SimpleNamespace(invoke=plain.invoke))
    assert invoke(1) == 200


@pytest.mark.parametrize("operation", ["query", "scan"])
def test_items_and_errors_come_back_as_from_plain_boto3(operation):
    for made in boto3.client("dynamodb"), clients.client("dynamodb"):
        page = getattr(made, operation)(TableName="table")
        assert page.pop("ResponseMetadata")["HTTPStatusCode"] == 200
        assert page == PAGE
        with pytest.raises(ClientError, match=r"ResourceNotFoundException.*No table"):
            getattr(made, operation)(TableName="missing")
