"""Keeps passwords out of everything that is shown or stored.

A job holds a database URL with its password taken out, or a reference (`env:NAME`, `secret:NAME`) to a whole URL. The
password stays in this process until the moment of connecting.
"""

import json
import os
import re
from urllib.parse import quote, unquote

from .errors import InputError

# Greedy up to the last @, because people type passwords with @, / and # unescaped.
_IN_AUTHORITY = re.compile(r"(?P<head>\b[\w+]+:/{1,3}[^:/\s]*):(?P<password>[^\n]*)@(?=[^@\n]*$)", re.MULTILINE)
_IN_PARAMETER = re.compile(r"(?P<head>\b\w*password\s*=\s*)(?P<password>'[^']*'|[^&\s]+)", re.IGNORECASE)
_HANDOVER = "CLUSTERFLOW_CREDENTIALS"
_MASK = "***"

_revealed: dict[str, str] = json.loads(os.environ.get(_HANDOVER, "{}"))


def conceal(address: str) -> str:
    """`address` with any password masked. `reveal` gives it back within this process."""
    masked = redact(address) if "://" in address or not os.path.lexists(address) else address
    if masked != address:
        _revealed[masked] = address
    return masked


def remember(reference: str, address: str) -> None:
    """Record what a `secret:NAME` reference stands for."""
    _revealed[reference] = address


def reveal(address: str) -> str:
    """The address to connect to. Pass it to the driver and nowhere else."""
    if address.startswith("env:"):
        name = address.removeprefix("env:")
        if not os.environ.get(name):
            raise InputError(f"The environment variable {name} is not set. Set it to the database's URL.")
        _revealed[address] = os.environ[name]
    if address in _revealed:
        return _IN_AUTHORITY.sub(_escaped, _revealed[address])
    # A password typed for an earlier run is gone; the driver then looks in PGPASSWORD and ~/.pgpass.
    return re.sub(rf"\w*password={re.escape(_MASK)}&?", "", address.replace(f":{_MASK}@", "@")).rstrip("?&")


def redact(text: str) -> str:
    """`text` with every password that is written into a URL or a connection string masked."""
    text = _IN_PARAMETER.sub(rf"\g<head>{_MASK}", text) if "?" in text.partition("@")[0] else text
    return _IN_PARAMETER.sub(rf"\g<head>{_MASK}", _IN_AUTHORITY.sub(rf"\g<head>:{_MASK}@", text))


def scrub(message: str) -> str:
    """A driver's message, with the passwords known to this process masked wherever they appear."""
    for address in _revealed.values():
        for found in (*_IN_AUTHORITY.finditer(address), *_IN_PARAMETER.finditer(address)):
            for spelling in (found["password"], unquote(found["password"]), _escape(found["password"])):
                message = re.sub(rf"(?<!\w){re.escape(spelling)}(?!\w)", _MASK, message) if spelling else message
    return redact(message)


def hand_to_child_processes() -> None:
    """Let the processes that this one starts, such as scheduled runs, reveal the same addresses."""
    os.environ[_HANDOVER] = json.dumps(_revealed)


def _escape(password: str) -> str:
    return quote(unquote(password), safe="")


def _escaped(found: re.Match[str]) -> str:
    is_port_and_query = re.match(r"\d+/[^?]*\?", found["password"])
    return found[0] if is_port_and_query else f"{found['head']}:{_escape(found['password'])}@"
