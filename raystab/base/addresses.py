"""Addresses without their secrets. Only the parts of a URI that are known to be safe are kept."""

import re

# Query keys that say where a service is and how to speak to it, and never who is asking.
_SAFE_KEYS = {
    "allow_bucket_creation", "charset", "driver", "endpoint_override", "region", "scheme",
    "sslmode",
}  # fmt: skip
_PLAIN = re.compile(r"[\w.:+-]*")
_ADDRESS = re.compile(r"[A-Za-z][\w+.-]*://\S*")
_LOCAL = ("file:///", "sqlite:///")


def redact(address: str) -> str:
    """The scheme, host, port, path and safe query keys of a URI. A plain path stays as it is."""
    scheme, marker, rest = address.partition("://")
    if not marker:
        return address
    # A password may hold any mark, so all before the last @ goes. But that @ may be in a query.
    if not address.startswith(_LOCAL) and "@" in rest:
        before, _, rest = rest.rpartition("@")
        if query := re.search(r"[?;][\w.-]+=", before):
            rest = before[: query.start()].rpartition("@")[2]
            rest = rest if re.fullmatch(r"[\w.-]+(:\d+)?(/.*)?", rest) else ""
    place, query_text = re.split(r"[?;#]|$", rest, maxsplit=1)
    pairs = [part.partition("=") for part in query_text.split("&")]
    kept = [f"{k}={v}" for k, _, v in pairs if k in _SAFE_KEYS and _PLAIN.fullmatch(v)]
    return f"{scheme}://{place}{'?' * bool(kept)}{'&'.join(kept)}"


def redact_text(text: str, *known: str) -> str:
    """A message with each address redacted.

    A library may quote an address in pieces, so the secret parts of those `known` go as well.
    """
    for address in known:
        safe = redact(address)
        text = text.replace(address, safe)
        secrets = set(re.split(r"[:@?&;=#/]", address)) - set(re.split(r"[:@?&;=#/]", safe))
        for secret in sorted((s for s in secrets if len(s) > 3), key=len, reverse=True):
            text = text.replace(secret, "...")

    def cleaned(match: re.Match[str]) -> str:
        address = match[0].rstrip(".,:)'\"")
        return redact(address) + match[0][len(address) :]

    return _ADDRESS.sub(cleaned, text)
