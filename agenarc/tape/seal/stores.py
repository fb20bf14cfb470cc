"""Knows the servers that hold no model, such as databases, so that their traffic is left alone."""

import re
from contextlib import suppress
from pathlib import Path

from agenarc._base.process.connections import TcpTable, sockets_of

_PORTS = {
    *(1433, 1521, 3306, 5432, 6432, 26257),  # SQL
    *(2379, 6379, 7687, 9042, 9200, 11211, 27017),  # other databases and caches
    *(6333, 6334, 19530),  # vector stores
    *(1883, 4222, 5671, 5672, 9092),  # brokers
    *(22, 25, 53, 587, 4317, 4318),  # SSH, mail, names and traces
}
_PROGRAM = re.compile(
    "postgres|postmaster|pgbouncer|mysqld|mariadbd|mongod|(?:redis|valkey|nats)-server|memcached"
    "|minio|qdrant|etcd|clickhouse.*|cockroach"
)


def is_stores_port(port: int) -> bool:
    return port in _PORTS


def is_stores_program(name: str) -> bool:
    return _PROGRAM.fullmatch(name) is not None


def is_local_store(port: int) -> bool:
    """Whether a store listens at this port of this machine, by its number or by its program."""
    if is_stores_port(port):
        return True
    with suppress(OSError):
        table = TcpTable(with_closed=False)
        for folder in Path("/proc").iterdir():
            with suppress(OSError, ValueError):
                pid, name = int(folder.name), (folder / "comm").read_text().strip()
                if is_stores_program(name) and port in table.listening_ports(sockets_of(pid)):
                    return True
    return False
