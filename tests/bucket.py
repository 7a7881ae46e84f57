"""moto's S3 on loopback, behind a switch that makes requests fail."""

import logging
import os
import threading
from contextlib import contextmanager

import boto3
import pytest
from moto.server import DomainDispatcherApplication, create_backend_app
from werkzeug import Request, Response
from werkzeug.serving import make_server

KEY_ID, SECRET = "DUMMYKEYID0123456789", "dummy-secret-0123456789"


class Storage:
    """`fault` takes a request to the status with which it fails, or to None.

    `deliver` takes a request and its answer's bytes to the pieces that are sent.
    """

    def __init__(self):
        self.fault, self.failures = lambda request: None, 0
        self.deliver = lambda request, body: [body]
        self._moto, self._lock = DomainDispatcherApplication(create_backend_app), threading.Lock()

    def __call__(self, environ, respond):
        request = Request(environ)
        with self._lock:  # moto's conditional write is not atomic by itself
            if not (status := self.fault(request)):
                return self.deliver(request, b"".join(self._moto(environ, respond)))
            self.failures += 1
        request.get_data()
        # Like S3's own errors, this one repeats who asked.
        return Response(f"Failed for {request.headers['Authorization']}", status)(environ, respond)

    @contextmanager
    def failing(self, fault):
        before, self.fault, self.failures = self.fault, fault, 0
        try:
            yield
        finally:
            self.fault = before


@contextmanager
def s3_server():
    """Serves the bucket `lab`, and points the environment at it."""
    logging.getLogger("werkzeug").setLevel(logging.ERROR)
    storage = Storage()
    server = make_server("127.0.0.1", 0, storage, threaded=True)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    with pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.startswith("AWS_")]:
            patch.delenv(name)
        patch.setenv("AWS_ENDPOINT_URL", f"http://127.0.0.1:{server.port}")
        patch.setenv("AWS_ACCESS_KEY_ID", KEY_ID)
        patch.setenv("AWS_SECRET_ACCESS_KEY", SECRET)
        patch.setenv("AWS_DEFAULT_REGION", "us-east-1")
        for name in ("AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE", "BOTO_CONFIG"):
            patch.setenv(name, os.devnull)  # in place of the user's own profiles
        patch.setenv("no_proxy", "127.0.0.1")
        boto3.Session().client("s3").create_bucket(Bucket="lab")
        yield storage
    server.shutdown()
