"""Where copies of the labs of 1.0.0 look for two names of `agenarc.service`."""

from agenarc.service.assembly import PrefixedRedisBus as PrefixedRedisBus
from agenarc.service.assembly import postgres_storage as postgres_storage
