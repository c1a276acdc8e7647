"""Who may use the service: with a token, whoever has it; without one, only programs on this machine."""

import ipaddress
import secrets
from http import HTTPStatus

from fastapi import HTTPException, Request

from rbqe.core.errors import InputError

TOKEN_VARIABLE = "RBQE_TOKEN"
SHORTEST_TOKEN = 16
_MAKE_ONE = 'Make one with: python -c "import secrets; print(secrets.token_urlsafe())"'


def is_loopback(host: str | None) -> bool:
    """Whether `host` is this machine alone. No name is looked up, so any name but `localhost` is not.

    >>> [is_loopback(host) for host in ("localhost", "127.0.0.1", "::1", "0.0.0.0", "server")]
    [True, True, True, False, False]
    """
    try:
        return host == "localhost" or ipaddress.ip_address(host or "").is_loopback
    except ValueError:
        return False


def require_token(host: str, token: str | None) -> None:
    """Refuse to listen beyond this machine without a token, and anywhere with a weak one."""
    if token is None and not is_loopback(host):
        raise InputError(
            f"Other machines can reach --host {host}, so the service needs a token. "
            f"Set the environment variable {TOKEN_VARIABLE}. {_MAKE_ONE}"
        )
    if token is not None and (len(token) < SHORTEST_TOKEN or not token.isascii()):
        raise InputError(f"{TOKEN_VARIABLE} must have at least {SHORTEST_TOKEN} ASCII characters. {_MAKE_ONE}")


def refusal(request: Request, token: str | None) -> HTTPException | None:
    """Why this caller may not use the service, or None if it may."""
    if token is not None:
        scheme, _, given = request.headers.get("authorization", "").partition(" ")
        if scheme.lower() == "bearer" and secrets.compare_digest(given.strip().encode(), token.encode()):
            return None
        message = "Send the service's token in the header `Authorization: Bearer TOKEN`."
        return HTTPException(HTTPStatus.UNAUTHORIZED, message, {"WWW-Authenticate": "Bearer"})
    # A web page can post to this machine, or point its own name at it. Either shows in these headers.
    own_origin = f"{request.url.scheme}://{request.url.netloc}"
    if is_loopback(request.url.hostname) and request.headers.get("origin", own_origin) == own_origin:
        return None
    message = f"Without a token, the service answers only to localhost. Behind a proxy, set {TOKEN_VARIABLE}."
    return HTTPException(HTTPStatus.FORBIDDEN, message)
