"""An HTTP library that AgenArc has never heard of."""

from http.client import HTTPConnection
from urllib.parse import urlsplit


def post(url, body, headers):
    """Gives the status, the headers and the body's chunks."""
    address = urlsplit(url)
    connection = HTTPConnection(address.netloc, timeout=60)
    try:
        connection.request("POST", address.path, body, headers)
        response = connection.getresponse()
        named = {name.lower(): value for name, value in response.getheaders()}
        return response.status, named, [response.read()]
    finally:
        connection.close()
