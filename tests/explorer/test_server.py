"""Who the server answers, and the command that starts it."""

import http.client
import importlib.util
import re
import signal
import subprocess
import sys
from urllib.parse import urlsplit

import pytest
from click.testing import CliRunner

from hastings.cli import main
from hastings.errors import InputError
from hastings.explorer import server

JSON = {"Content-Type": "application/json"}


def status(address, path="/api/targets", body="{}", method="POST", **headers):
    connection = http.client.HTTPConnection(urlsplit(address).netloc, timeout=120)
    connection.request(method, path, body, JSON | {name.replace("_", "-"): value for name, value in headers.items()})
    with connection.getresponse() as response:
        return response.status


def test_it_binds_the_loopback_address_and_names_a_port_in_use():
    listening = server.listen(None, 0)
    host, port = listening.socket.getsockname()
    assert host == "127.0.0.1"
    with pytest.raises(InputError, match=f"Port {port} cannot be used"):
        server.listen(None, port)
    listening.close()


def test_a_foreign_host_or_origin_is_refused(address):
    port = urlsplit(address).port
    assert status(address, Origin=address.rstrip("/")) == 200
    assert status(address, Host=f"localhost:{port}", Origin=f"http://localhost:{port}") == 200
    for host in ("example.com", f"127.0.0.1.example.com:{port}", f"example.com:{port}"):
        assert status(address, Host=host, Origin=f"http://{host}") == 403
        assert status(address, "/", None, "GET", Host=host) == 403
    for origin in ("http://example.com", "null", f"http://127.0.0.1:{port + 1}", f"https://127.0.0.1:{port}"):
        assert status(address, Origin=origin) == 403


def test_a_malformed_or_oversized_request_is_refused(address):
    assert status(address, body="{") == 400
    assert status(address, body="[" * 200_000) == 400
    assert status(address, Content_Type="text/plain") == 415
    assert status(address, body=None, Content_Length=str(10**10)) == 413  # before any of it is sent
    assert status(address, "/static/../server.py", None, "GET") == 404


def test_without_the_extra_the_command_says_how_to_install_it(monkeypatch):
    find = importlib.util.find_spec
    monkeypatch.setattr(importlib.util, "find_spec", lambda name: None if name == "plotly" else find(name))
    result = CliRunner().invoke(main, ["explore"])
    assert result.exit_code == 1
    assert 'pip install "hastings[explore]"' in result.output


@pytest.mark.skipif(sys.platform == "win32", reason="it sends SIGINT")
def test_the_command_serves_a_model_file_until_ctrl_c(tmp_path):
    (tmp_path / "model.py").write_text("init = 1.0\ndef log_density(x):\n    return -x * x\n")
    command = [sys.executable, "-m", "hastings", "explore", "model.py", "--no-browser"]

    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}

    def hear_ctrl_c():
        signal.signal(signal.SIGINT, signal.SIG_DFL)  # a shell ignores it for jobs in the background

    with subprocess.Popen(command, cwd=tmp_path, text=True, preexec_fn=hear_ctrl_c, **pipes) as process:
        try:
            address = re.search(r"http://127\.0\.0\.1:\d+/", process.stdout.readline())[0]
            assert status(address, "/plotly.js", None, "GET") == 200
            assert status(address, "/api/target", '{"target": "model"}') == 200
            process.send_signal(signal.SIGINT)
            assert process.wait(60) == 0
            assert "Finding where its mass lies" in process.stderr.read()
        finally:
            process.kill()
