"""Who may ask the server: only a page of its own, at the address with the key."""

import secrets

from aiohttp import web
from aiohttp.typedefs import Handler, Middleware

HEADERS = {
    "Cache-Control": "no-store",
    "Content-Security-Policy": "default-src 'self'; img-src data:; frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


def guard(key: str, port: int) -> Middleware:
    """The key leads each path. A cookie would also go to other users' servers on this computer."""
    hosts = (f"127.0.0.1:{port}", f"localhost:{port}")

    @web.middleware
    async def check(request: web.Request, handler: Handler) -> web.StreamResponse:
        host, given = request.headers.get("Host"), request.raw_path.split("/")[1:2]
        own = host in hosts and request.headers.get("Origin") in (None, f"http://{host}")
        if not (own and secrets.compare_digest(ascii(given), ascii([key]))):
            raise web.HTTPForbidden(text="Open the whole address that `tmjoa review` printed.")
        response = await handler(request)
        response.headers.update(HEADERS)
        return response

    return check
