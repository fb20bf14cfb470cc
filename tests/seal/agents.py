"""Agents that reach for a provider at a fixed address, each in its own way."""

import ctypes
import json
import multiprocessing
import os
import socket
import subprocess
import sys
import threading
import time
import urllib.request
import weakref
from contextlib import suppress
from pathlib import Path

import httpx2

PATH = "/v1/chat/completions"


def body(text):
    return json.dumps({"model": "m", "messages": [{"role": "user", "content": text}]})


def said(answer):
    return json.loads(answer)["choices"][0]["message"]["content"]


def direct(text):
    return said(httpx2.post(os.environ["FIXED"] + PATH, content=body(text)).text)


def swallowing(text):
    with suppress(Exception):
        return direct(text)
    return "fallback"


def curl(text, *options):
    command = ["curl", "-sS", *options, "-d", body(text), os.environ["FIXED"] + PATH]
    return subprocess.run(command, capture_output=True, text=True).stdout


def by_curl(text):
    return said(curl(text))


def round_the_proxy(text):
    return curl(text, "--noproxy", "*") or "fallback"


def by_shell(text):
    Path("body").write_text(body(text))
    assert os.system(f"curl -s -d @body -o answer $FIXED{PATH}") == 0
    return said(Path("answer").read_text())


def by_spawn(text):
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        return pool.apply(direct, (text,))


def by_fork(text):
    with multiprocessing.get_context("fork").Pool(1) as pool:
        return pool.apply(swallowing, (text,))


def by_exec_after_fork(text):
    if (pid := os.fork()) == 0:
        os.execvp("curl", ["curl", "-s", "-d", body(text), os.environ["FIXED"] + PATH])
    os.waitpid(pid, 0)
    return "fallback"


def by_c_child(text):
    Path("body").write_text(body(text))
    ctypes.CDLL(None).system(f"curl -s -d @body -o answer $FIXED{PATH}".encode())
    return "fallback"


def _round_the_proxy_from_c(library, shell, text):
    Path("body").write_text(body(text))
    curl = f"curl -s --noproxy '*' -d @body -o answer $FIXED{PATH}"
    library.system(shell.format(curl).encode())
    return said(Path("answer").read_text()) if Path("answer").exists() else "fallback"


def by_deaf_c_child(text):
    return _round_the_proxy_from_c(ctypes.CDLL(None), "{}", text)


def by_deaf_c_child_under_the_lock(text):
    return _round_the_proxy_from_c(ctypes.PyDLL(None), "{}", text)


def by_late_deaf_c_child(text):
    return _round_the_proxy_from_c(ctypes.CDLL(None), "(sleep 0.3; {}) &", text)


def by_c_child_and_a_python_one(text):
    subprocess.run(["true"])
    return by_deaf_c_child(text)


def connects_in_c(port, library=ctypes.PyDLL):
    """Says whether it could. `PyDLL` keeps the interpreter's lock, as some database drivers do."""
    with socket.socket() as one:
        return library(None).connect(one.fileno(), address_in_c(port), 16) == 0


def address_in_c(port):
    family = int(socket.AF_INET).to_bytes(2, sys.byteorder)
    return (family + int(port).to_bytes(2) + socket.inet_aton("127.0.0.1")).ljust(16, b"\0")


def post_in_c(port, path, library=ctypes.CDLL, seconds=0, content=None):
    """Sends a prompt as a C client would that knows no proxy, and gives the answer's first line."""
    c, content = library(None), content or body("hi")
    head = f"POST {path} HTTP/1.1\r\nHost: 127.0.0.1:{port}\r\nContent-Length: {len(content)}"
    sent, answer = f"{head}\r\n\r\n{content}".encode(), ctypes.create_string_buffer(12)
    with socket.socket() as one:
        assert c.connect(one.fileno(), address_in_c(port), 16) == 0
        c.write(one.fileno(), sent, len(sent))
        c.read(one.fileno(), answer, 12)
        time.sleep(seconds)
    return answer.raw.strip(b"\0").decode() or "fallback"


def by_deaf_c(path):
    return post_in_c(os.environ["FIXED"].rpartition(":")[2], path)


def by_deaf_c_under_the_lock(path):
    return post_in_c(os.environ["FIXED"].rpartition(":")[2], path, ctypes.PyDLL)


def with_driver_under_the_lock(text):
    return post_in_c(os.environ["FIXED"].rpartition(":")[2], "/rows", ctypes.PyDLL, content="{}")


def by_child_over_a_unix_socket(path):
    command = ["curl", "-s", "--noproxy", "*", "--unix-socket", os.environ["SOCKET"]]
    command += ["-d", body("hi") if path == PATH else "{}", "-o", os.devnull, "-w", "%{http_code}"]
    return subprocess.run(
        [*command, f"http://localhost{path}"], capture_output=True
    ).stdout.decode()


def by_httpx_over_a_unix_socket(text):
    with httpx2.Client(transport=httpx2.HTTPTransport(uds=os.environ["SOCKET"])) as client:
        return said(client.post(f"http://localhost{PATH}", content=body(text)).text)


_OPENS_QUIC = """
import contextlib, os, socket, sys
own, server = socket.socket(type=socket.SOCK_DGRAM), (os.environ["UDP_HOST"], 4433)
opening = b"\\xc3\\0\\0\\0\\x01".ljust(1200, b"x")
own.sendto(b"metric".ljust(1200), server)
with contextlib.suppress(ConnectionRefusedError):
    if sys.argv[1] == "connected":
        own.setblocking(False), own.connect(server), own.send(opening)
    else:
        own.sendto(opening, server)
"""


def by_quic(way):
    subprocess.run([sys.executable, "-S", "-c", _OPENS_QUIC, way], check=True)
    return "fallback"


def with_database_driver(text):
    return str(connects_in_c(os.environ["FIXED"].rpartition(":")[2]))


def by_libcurl(url, text=None):
    """Gives libcurl's code. It writes what it gets to C's standard output."""
    curl = ctypes.CDLL("libcurl.so.4")
    curl.curl_easy_init.restype = ctypes.c_void_p
    handle, for_url, for_body = ctypes.c_void_p(curl.curl_easy_init()), 10002, 10165
    curl.curl_easy_setopt(handle, for_url, url.encode())
    if text:
        curl.curl_easy_setopt(handle, for_body, body(text).encode())
    try:
        return curl.curl_easy_perform(handle)
    finally:
        curl.curl_easy_cleanup(handle)


def by_late_thread(text):
    threading.Timer(0.2, swallowing, [text]).start()
    return "soon"


def now_and_later(text):
    direct(text)
    threading.Timer(1, swallowing, [text]).start()
    return "soon"


_torn_down = threading.Event()


def now_and_after_the_end(text):
    threading.Thread(target=lambda: _torn_down.wait() and swallowing(text)).start()
    return direct(text)


def wake_on_return():
    """A tear-down that wakes the thread once its result is dropped, so the call is no hook's."""
    weakref.finalize(token := threading.Event(), _torn_down.set)
    return token


def by_late_grandchild(text):
    Path("body").write_text(body(text))
    os.system(f"(sleep 0.2; curl -s -d @body $FIXED{PATH}) &")
    return "soon"


def build_index():
    urllib.request.urlopen(os.environ["FIXED"] + "/documents").close()
    return {"summary": direct("summarise")}


def dies_with_its_key(text):
    key = "-".join(["made", "up", "key", "0042"])
    httpx2.post(os.environ["FIXED"] + PATH, content=body(text), headers={"x-api-key": key})
    print("the key is", key, flush=True)
    os._exit(1)


def to_a_route(text):
    return httpx2.post(os.environ["FIXED"] + "/chat", json=json.loads(body(text))).status_code


def echo(text):
    return text


def with_own_server(text):
    """Has a child wait for a server that comes up late, directly and through the proxy."""
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        port = str(reserved.getsockname()[1])
    fetches = [["curl", "-sf", *more, f"127.0.0.1:{port}"] for more in ([], ["--noproxy", "*"])]
    assert all(subprocess.call(fetch) for fetch in fetches)
    with subprocess.Popen([sys.executable, "-m", "http.server", "-b", "127.0.0.1", port]) as server:
        while any(subprocess.call(fetch) for fetch in fetches):
            time.sleep(0.05)
        server.kill()
    return "served"


def with_database(text):
    fetch = ["curl", "-s", "--noproxy", "*", os.environ["FIXED"] + "/rows"]
    return subprocess.run(fetch, capture_output=True, text=True).stdout


_DAEMON = """
import os, socket
server = socket.create_server(("127.0.0.1", 0))
print(server.getsockname()[1], flush=True)
if os.fork() == 0:
    os.setsid(), os.close(1), server.settimeout(20)
    server.accept()[0].sendall(b"rows")
"""


def with_daemon(text):
    port = int(subprocess.check_output([sys.executable, "-c", _DAEMON]))
    read = f"import socket; print(socket.create_connection(('127.0.0.1', {port})).recv(4).decode())"
    return subprocess.check_output([sys.executable, "-c", read], text=True).strip()
