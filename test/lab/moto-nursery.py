"""Loads moto once, and forks a server of its own for each connection to the socket that the argument names.

A server writes its URL to its connection, and ends when that closes.
"""

import gc
import logging
import os
import signal
import socket
import sys
import threading

from moto.moto_api._internal import mock_random
from moto.moto_server.werkzeug_app import DomainDispatcherApplication, create_backend_app
from werkzeug.serving import make_server
from werkzeug.test import Client

FORM = {"Content-Type": "application/x-www-form-urlencoded"}
# moto loads a service at its first call, which takes up to a second.
FIRST_CALLS = {
    "ec2": (FORM, "Action=DescribeVpcs&Version=2016-11-15"),
    "elasticloadbalancing": (FORM, "Action=DescribeTargetGroups&Version=2015-12-01"),
    "iam": (FORM, "Action=ListRoles&Version=2010-05-08"),
    "sts": (FORM, "Action=GetCallerIdentity&Version=2011-06-15"),
    "ssm": ({"Content-Type": "application/x-amz-json-1.1", "X-Amz-Target": "AmazonSSM.ListDocuments"}, "{}"),
}


def load():
    app = DomainDispatcherApplication(create_backend_app)
    for service, (headers, body) in FIRST_CALLS.items():
        scope = f"lab/20260101/us-east-1/{service}/aws4_request"
        authorization = f"AWS4-HMAC-SHA256 Credential={scope}, SignedHeaders=host, Signature=0"
        Client(app).post("/", data=body, headers={**headers, "Authorization": authorization})
    return app


def serve(app, connection):
    # The server may outlive the nursery, so it leaves that one's process group and its pipes.
    os.setsid()
    for stream in (sys.stdout, sys.stderr):
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
    mock_random.seed()
    server = make_server("127.0.0.1", 0, app, threaded=True)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    connection.sendall(f"http://127.0.0.1:{server.port}".encode())
    connection.recv(1)


def main():
    logging.disable()
    app = load()
    # The collector would otherwise write to every page that the servers share.
    gc.freeze()
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    listener = socket.create_server(sys.argv[1], family=socket.AF_UNIX)
    print(f"Listening on {sys.argv[1]}", flush=True)
    while True:
        connection, _ = listener.accept()
        if os.fork() == 0:
            try:
                listener.close()
                serve(app, connection)
            finally:
                os._exit(0)
        connection.close()


main()
