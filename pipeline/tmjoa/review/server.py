"""The server behind `tmjoa review`. It listens on this computer alone."""

import asyncio
import re
import secrets
import socket
import sys
import threading
import webbrowser
from collections.abc import Callable
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from aiohttp import web
from pydantic import ValidationError
from pydantic_core import to_json

from tmjoa.cohort.causes import by_cause
from tmjoa.cohort.reviews import CONSENSUS, reader_key
from tmjoa.errors import UserError
from tmjoa.review.guard import guard
from tmjoa.review.joints import Joints
from tmjoa.review.routes import Routes, routes_of
from tmjoa.study.layout import Study
from tmjoa.study.settings import load_params

PAGE = Path(__file__).with_name("page")
TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript"}


def serve(study: Study, reader: str | None, port: int, *, open_browser: bool) -> None:
    """Print the address, and serve until stopped."""
    if reader is not None and (
        not re.fullmatch(r"[^\W_][\w .'-]{0,39}", reader) or reader_key(reader) == CONSENSUS
    ):
        raise UserError(f"{reader!r} cannot be a reader's name. Give up to 40 letters and digits.")
    params = load_params(study.params)
    joints = Joints(study, params)
    # A problem can quote an id and its label, which a reader must not see.
    for problem in by_cause(each for each in joints.problems if each.fatal and not reader):
        print(f"Problem: {problem}", file=sys.stderr)
    if not joints.by_token:
        raise UserError("The sheet has no joint to show. `tmjoa check` says why.")
    routes = routes_of(study, params, joints, reader)
    try:
        listener = socket.create_server(("127.0.0.1", port))
    except OSError as error:
        raise UserError(f"Cannot listen on port {port}: {error.strerror}.") from None
    key, port = secrets.token_urlsafe(24), listener.getsockname()[1]
    threading.Thread(target=joints.cut_all, daemon=True).start()
    address = f"http://127.0.0.1:{port}/{key}/"
    print(address, flush=True)
    print("Open that address, and keep it to yourself. Ctrl+C stops the server.", file=sys.stderr)
    with TemporaryDirectory() as private:
        if open_browser:
            # Other users can read a command line, so the browser is given a file that leads on.
            start = Path(private, "review.html")
            start.write_text(f'<meta http-equiv="refresh" content="0;url={address}">', "utf-8")
            threading.Thread(target=webbrowser.open, args=[start.as_uri()], daemon=True).start()
        web.run_app(_application(routes, key, port), sock=listener, print=None, access_log=None)


def _application(routes: Routes, key: str, port: int) -> web.Application:
    app = web.Application(middlewares=[guard(key, port)])
    entering = asyncio.Lock()

    async def file(path: Path, request: web.Request) -> web.Response:
        return web.Response(text=path.read_text("utf-8"), content_type=TYPES[path.suffix])

    async def listed(name: str, request: web.Request) -> web.Response:
        return await _answer(lambda: _as_json(routes.lists[name]()))

    async def volume(name: str, request: web.Request) -> web.Response:
        def respond() -> web.Response:
            geometry, voxels = routes.volumes[name](request.query)
            return web.Response(body=voxels, headers={"X-Geometry": to_json(geometry).decode()})

        return await _answer(respond)

    async def enter(name: str, request: web.Request) -> web.Response:
        body = await request.read()
        async with entering:
            return await _answer(lambda: _as_json(routes.entries[name](body)))

    for path in PAGE.iterdir():
        app.router.add_get(f"/{key}/{path.name.removesuffix('index.html')}", partial(file, path))
    app.add_routes(web.get(f"/{key}/{name}", partial(listed, name)) for name in routes.lists)
    app.add_routes(web.get(f"/{key}/{name}", partial(volume, name)) for name in routes.volumes)
    app.add_routes(web.post(f"/{key}/{name}", partial(enter, name)) for name in routes.entries)
    return app


async def _answer(work: Callable[[], web.Response]) -> web.Response:
    try:
        return await asyncio.to_thread(work)
    except UserError as error:
        return web.Response(status=409, text=str(error))
    except ValidationError:
        return web.Response(status=400, text="The request is not understood.")


def _as_json(value: object) -> web.Response:
    return web.Response(body=to_json(value), content_type="application/json")
