"""Keeps passwords out of everything that is shown or stored.

A job holds a database URL with its password taken out, or a reference (`env:NAME`, `secret:NAME`) to a whole URL. The
password stays in this process until the moment of connecting.
"""

import json
import os
import re
from urllib.parse import quote, unquote, unquote_to_bytes

from .errors import InputError

# A query string, as far as a parameter of libpq's whose value may hold an @. After any other, @ ends a password.
_QUERY_WITH_AT = r"""\? ([^@\n]*&)? (user=(?![^&]*@[^&]*/) | (\w*password | dbname | host | options | passfile | service
    | \w*application_name | ssl(cert|key|rootcert|crl|crldir))=) [^&\n]*@"""
_IN_AUTHORITY = re.compile(
    rf"""(?P<scheme> \b(?!file:)[\w+]{{2,}}:/{{1,3}} | \A(?=[\w.-]{{2,}}:[^/\\]) )   # which people forget
    (?P<user> [^:/?\[\s]* ) :
    (?! \d+ (/[^?@]*)? {_QUERY_WITH_AT} )                      # a port
    (?P<password> .*? ) @ (?= [^@\n]* ($|{_QUERY_WITH_AT}) )   # to the last @: people do not escape @, /, ? and #
    """,
    re.VERBOSE | re.MULTILINE,
)
_IN_PARAMETER = re.compile(
    r"""(?P<head> (?<![^?&;\s'"]) \w*password \s*=\s* )
    (?P<password> '(\\.|[^'\\])*' | ((?!&\w+=)\S)+ )""",
    re.VERBOSE | re.IGNORECASE,
)
_HANDOVER = "CLUSTERFLOW_CREDENTIALS"
_MASK = "***"

_addresses: dict[str, str] = json.loads(os.environ.get(_HANDOVER) or "{}")  # by the masked URL or the reference


def conceal(address: str) -> str:
    """`address` with any password masked. `reveal` gives it back within this process."""
    masked = address if os.path.lexists(address) else redact(address)
    if masked != address:
        remember(masked, address)
    return masked


def has_password(address: str) -> bool:
    """Whether the address holds a password, plain or masked."""
    return bool(_IN_AUTHORITY.search(address) or _IN_PARAMETER.search(address))


def remember(reference: str, address: str) -> None:
    """Record what a `secret:NAME` reference stands for."""
    _addresses[reference] = address


def reveal(address: str) -> str:
    """The address to connect to. Pass it to the driver and nowhere else."""
    kind, _, name = address.partition(":")
    if kind == "env":
        if not (value := os.environ.get(name, "").strip()):
            raise InputError(f"The environment variable {redact(name)} is not set. Set it to the database's URL.")
        remember(address, value)
    elif kind == "secret" and address not in _addresses:
        raise InputError(
            f"The Prefect Secret {redact(name)} has not been loaded. Run the job as a flow, or use env:NAME."
        )
    if (known := _addresses.get(conceal(address))) is None:
        # A password typed for an earlier run is gone; the driver then looks in PGPASSWORD and ~/.pgpass.
        bare = re.sub(rf"\w*password={re.escape(_MASK)}&?", "", address.replace(f":{_MASK}@", "@"))
        return bare if bare == address else bare.rstrip("?&")
    if "://" not in known:
        return known
    known = _IN_AUTHORITY.sub(lambda at: f"{at['scheme']}{_escape(at['user'])}:{_escape(at['password'])}@", known)
    return _IN_PARAMETER.sub(lambda at: at["head"] + _escape(at["password"]), known)


def redact(text: str) -> str:
    """`text` with every password that is written into a URL or a connection string masked."""
    return _IN_PARAMETER.sub(rf"\g<head>{_MASK}", _IN_AUTHORITY.sub(rf"\g<scheme>\g<user>:{_MASK}@", text))


def scrub(message: str) -> str:
    """A driver's message, with the passwords known to this process masked wherever they appear."""
    found = [
        at
        for url in list(_addresses.values())
        for where in (_IN_AUTHORITY, _IN_PARAMETER)
        for at in where.finditer(url)
    ]
    spellings = {spell(at["password"]) for at in found for spell in (str, unquote, _escape)} - {""}
    for spelling in sorted(spellings, key=len, reverse=True):  # one password may be part of another
        message = re.sub(rf"(?<!\w){re.escape(spelling)}(?!\w)", _MASK, message)
    return redact(message)


def hand_to_child_processes() -> None:
    """Let the processes that this one starts, such as scheduled runs, reveal the same addresses."""
    os.environ[_HANDOVER] = json.dumps(_addresses)


def _escape(text: str) -> str:
    """Percent-encoded once, whether or not it was typed that way."""
    return quote(unquote_to_bytes(text), safe="")
