"""Publishing to S3 through a proxy that fails as S3 does, and the one configuration that its clients share."""

import threading
from copy import copy
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import boto3
import pytest
from tables import blobs

import clusterflow
from clusterflow import InputError, TransientError
from clusterflow.data.aws import aws_settings
from clusterflow.data.store import s3
from clusterflow.data.store.store import open_store

CODES = {400: "RequestTimeout", 409: "ConditionalRequestConflict", 429: "TooManyRequests", 500: "InternalError"}
QUICK = {"key": "id", "k": 3, "folds": 0}


class Relay(BaseHTTPRequestHandler):
    """Passes requests under /gateway on to S3. The server's `fault(request)` may give a status to answer with."""

    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def forward(self):
        connection = HTTPConnection(self.server.target)
        connection.request(self.command, self.path.removeprefix("/gateway"), self.body, dict(self.headers))
        reply = connection.getresponse()
        return reply.status, reply.getheaders(), reply.read()

    def read_body(self):
        if self.headers.get("Transfer-Encoding") != "chunked":
            return self.rfile.read(int(self.headers.get("Content-Length", 0)))
        body = b""
        while not body.endswith(b"\r\n0\r\n\r\n"):
            body += self.rfile.readline()
        return body

    def answer(self):
        self.body = self.read_body()
        if status := self.server.fault(self) if self.path.startswith("/gateway/") else 403:
            content = f"<Error><Code>{CODES.get(status, 'Refused')}</Code><Message>No</Message></Error>".encode()
            headers = [("Content-Length", len(content))]
        else:
            status, headers, content = self.forward()
        self.send_response_only(status)
        for header in headers:
            self.send_header(*header)
        self.end_headers()
        self.wfile.write(b"" if self.command == "HEAD" else content)

    do_GET = do_PUT = do_POST = do_HEAD = do_DELETE = answer  # noqa: N815

    def log_message(self, *_):
        pass


@pytest.fixture
def proxy(s3_server, s3_bucket, monkeypatch):
    """The proxy, as an endpoint with a path."""
    with ThreadingHTTPServer(("127.0.0.1", 0), Relay) as server:
        server.target, server.fault = s3_server.removeprefix("http://"), lambda request: None
        server.out, server.url = f"s3://{s3_bucket}/clusters", f"http://127.0.0.1:{server.server_port}"
        monkeypatch.setenv("AWS_ENDPOINT_URL", f"{server.url}/gateway")
        monkeypatch.setenv("AWS_MAX_ATTEMPTS", "1")
        monkeypatch.setattr(s3, "_PAUSES", (0, 0, 0))
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


def on_pointer_writes(*steps):
    """A fault that takes the next of `steps` for each write of `latest`."""
    steps = iter(steps)

    def fault(request):
        is_pointer = request.command == "PUT" and request.path.endswith("/latest")
        return next(steps, lambda request: None)(request) if is_pointer else None

    return fault


def test_a_conflict_is_retried(proxy):
    proxy.fault = on_pointer_writes(lambda request: 409)
    run = clusterflow.run(blobs(), out=proxy.out, **QUICK).run
    assert open_store(proxy.out).latest_id() == run.id


def test_a_write_that_lands_after_its_retry_was_refused_keeps_its_run(proxy):
    first, delayed = clusterflow.run(blobs(), out=proxy.out, **QUICK).run, []
    proxy.fault = on_pointer_writes(lambda request: delayed.append(copy(request)) or 500, *[lambda request: 409] * 2)
    with pytest.raises(TransientError, match="did not accept"):
        clusterflow.run(blobs()[1:], out=proxy.out, **QUICK)
    delayed[0].forward()
    latest = open_store(proxy.out).latest()
    assert (latest.previous_id, sum(map(len, latest.labels()))) == (first.id, 599)


def test_a_run_that_a_rival_has_already_continued_is_kept(proxy):
    def land_then_be_overtaken(request):
        request.forward()
        clusterflow.run(blobs()[1:], out=proxy.out, **QUICK)
        return 500

    clusterflow.run(blobs()[2:], out=proxy.out, **QUICK)
    proxy.fault = on_pointer_writes(land_then_be_overtaken)
    ours = clusterflow.run(blobs(), out=proxy.out, **QUICK).run
    assert clusterflow.rollback(proxy.out)["run_id"] == ours.id


@pytest.mark.parametrize("status", [400, 429, 502])
@pytest.mark.parametrize("place", ["latest", "list-type"])  # boto3 reads the one, and PyArrow lists
def test_a_passing_fault_says_to_try_again(status, place, proxy):
    proxy.fault = lambda request: status if place in request.path else None
    with pytest.raises(TransientError):
        clusterflow.runs(proxy.out) if place == "list-type" else open_store(proxy.out).latest_id()


def test_a_refusal_is_not_a_passing_fault(proxy):
    proxy.fault = lambda request: 403
    with pytest.raises(InputError, match="AWS settings"):
        open_store(proxy.out).latest_id()


def test_removed_runs_leave_no_objects(s3_bucket):
    client, out = boto3.Session().client("s3"), f"s3://{s3_bucket}/clusters"
    client.put_object(Bucket=s3_bucket, Key="clusters/runs/20200101T000000000Z-0000/labels/cluster=0/")
    for day in range(2):
        run = clusterflow.run(blobs()[day:], out=out, keep_runs=1, key="id", k=3).run
    keys = [entry["Key"] for entry in client.list_objects_v2(Bucket=s3_bucket, Prefix="clusters/runs/")["Contents"]]
    assert [key for key in keys if run.id not in key or key.endswith("/")] == []


def test_an_out_inside_a_published_run_is_refused(s3_bucket):
    clusterflow.run(blobs(), out=f"s3://{s3_bucket}/clusters", **QUICK)
    with pytest.raises(InputError, match="inside the runs"):
        clusterflow.run(blobs(), out=f"s3://{s3_bucket}/clusters/latest", **QUICK)


def test_every_client_is_given_the_profile(s3_bucket, monkeypatch, tmp_path):
    """Nothing is sent: the settings are read back from each client."""
    (bundle := tmp_path / "ca.pem").touch()
    (tmp_path / "config").write_text(
        f"[profile lake]\nregion = eu-north-1\nendpoint_url = https://127.0.0.1:9/store\nca_bundle = {bundle}\n"
        "aws_access_key_id = lake\naws_secret_access_key = testing\n"
    )
    for name in ("ENDPOINT_URL", "REGION", "DEFAULT_REGION", "ACCESS_KEY_ID", "SECRET_ACCESS_KEY"):
        monkeypatch.delenv(f"AWS_{name}")
    monkeypatch.setenv("AWS_CONFIG_FILE", str(tmp_path / "config"))
    monkeypatch.setenv("AWS_PROFILE", "lake")
    settings = aws_settings()
    assert (settings.endpoint, settings.client.meta.region_name) == ("https://127.0.0.1:9/store", "eu-north-1")
    (arrow,), delta = settings.filesystem(s3_bucket).__reduce__()[1], settings.delta_options(s3_bucket)
    assert [arrow[name] for name in ("scheme", "endpoint_override", "region", "access_key", "tls_ca_file_path")] == [
        *("https", "127.0.0.1:9/store", "eu-north-1", "lake", str(bundle))
    ]
    assert (delta["aws_endpoint_url"], delta["aws_region"]) == (settings.client.meta.endpoint_url, "eu-north-1")

    monkeypatch.setenv("AWS_PROFILE", "pond")
    with pytest.raises(InputError, match="pond"):
        aws_settings()
