"""Children of a `play` block that ignore the proxy, or that speak TLS to a server nearby."""

import socket
import ssl
import subprocess
import threading
from contextlib import contextmanager
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest
import trustme

from agenarc import LedgerError, play, record
from agenarc.tape.seal.reach import Reach
from tests.seal.agents import PATH, body, said

pytestmark = [pytest.mark.server, pytest.mark.usefixtures("kernel")]

DIRECT = ("--noproxy", "*")


def curl(*arguments):
    return subprocess.run(["curl", "-s", *arguments], capture_output=True, text=True).stdout


def test_a_call_to_loopback_is_recorded_and_played_and_the_rest_stays_real(tape_path, upstream):
    url = f"http://localhost:{upstream.server_port}"
    fetch = (
        f"await fetch('{url}/rows').then(r => r.text());"
        f"console.log(await (await fetch('{url}{PATH}', {{method: 'POST', body: '{body('b')}'}}))"
        ".text())"
    )
    node = ["env", "-u", "NODE_USE_ENV_PROXY", "node", "--input-type=module", "-e", fetch]
    for opened in (record, play):
        with opened(tape_path):
            assert said(curl(*DIRECT, "-d", body("a"), url + PATH)) == "Re: a"
            assert said(subprocess.check_output(node)) == "Re: b"
    assert [request.path for request in upstream.requests] == [PATH, "/rows", PATH, "/rows"]


@pytest.mark.parametrize("greeting", [b"", b"ready "])
def test_a_databases_protocol_is_passed_on_whoever_speaks_first(greeting, write_tape):
    def serve():
        for _ in range(2):
            with server.accept()[0] as connection:
                connection.sendall(greeting)
                connection.sendall(connection.recv(9).upper())

    with socket.create_server(("127.0.0.1", 0)) as server, play(write_tape()):
        threading.Thread(target=serve, daemon=True).start()
        talk = f"exec 3<>/dev/tcp/127.0.0.1/{server.getsockname()[1]}; head -c{len(greeting)} <&3"
        for _ in range(2):
            heard = subprocess.check_output(["bash", "-c", f"{talk}; printf rows >&3; cat <&3"])
            assert heard == greeting + b"ROWS"


def test_a_name_that_is_not_found_is_a_refusal_unless_it_is_allowed(write_tape):
    refused = pytest.raises(LedgerError, match=r'allow_hosts: \["models.invalid"\]')
    with refused, play(write_tape()):
        curl(*DIRECT, f"https://models.invalid{PATH}")
    with play(write_tape(), allow_hosts=["*.invalid"]):
        curl(*DIRECT, "https://rows.invalid")


def test_a_port_where_nothing_listens_is_noted(write_tape):
    with socket.socket() as reserved, play(write_tape()) as player:
        reserved.bind(("127.0.0.1", 0))
        curl(*DIRECT, f"127.0.0.1:{reserved.getsockname()[1]}")
    assert "where nothing listens" in player.ledger.report()


@contextmanager
def self_signed_server(certificate):
    issuer, context = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    issuer.issue_cert("127.0.0.1").configure_cert(context)
    issuer.cert_pem.write_to_path(certificate)
    with ThreadingHTTPServer(("127.0.0.1", 0), SimpleHTTPRequestHandler) as server:
        server.socket = context.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        try:
            yield f"https://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


@pytest.mark.parametrize("way", [(), DIRECT])
def test_a_model_call_over_https_to_the_runs_own_server_is_played(
    way, write_tape, tmp_path, monkeypatch
):
    with self_signed_server(pem := tmp_path / "ca.pem") as url:
        with play(write_tape("{say: taped, times: 2}")):
            assert said(curl(*way, "-k", "-d", body("hi"), url + PATH)) == "taped"
            monkeypatch.setenv("CURL_CA_BUNDLE", str(pem))
            assert said(curl(*way, "-d", body("hi"), url + PATH)) == "taped"
            assert "200 OK" in curl(*way, "-I", url)
        with play(write_tape()) as player:
            assert "200 OK" in curl(*way, "-I", "--cacert", pem, url)
        assert "was not read" in player.ledger.report()


def test_a_strangers_certificate_is_shown_once_its_address_is_allowed(
    write_tape, tmp_path, monkeypatch
):
    monkeypatch.setattr(Reach, "_is_own", lambda *_: False)
    with self_signed_server(pem := tmp_path / "ca.pem") as url:
        place = url.removeprefix("https://")
        with pytest.raises(LedgerError, match=f'allow_hosts: \\["{place}"\\]'), play(write_tape()):
            curl("--cacert", pem, url)
        with play(write_tape(), allow_hosts=[place]) as player:
            for trust in (["--cacert", pem], ["-k"]):
                assert "200 OK" in curl("-I", *trust, url)
            own = ["env", f"CURL_CA_BUNDLE={pem}", "curl", "-sI", url]
            assert b"200 OK" in subprocess.check_output(own)
        assert player.ledger.notes == []
