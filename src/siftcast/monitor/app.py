"""The web application: who may ask, and how a failure is answered."""

import asyncio
import base64
import secrets
from collections.abc import Awaitable, Callable
from contextlib import suppress
from importlib.metadata import version
from ipaddress import ip_address
from urllib.parse import urlsplit

from fastapi import FastAPI, HTTPException, Request, Response
from fastapi.exception_handlers import request_validation_exception_handler
from fastapi.exceptions import RequestValidationError
from fastapi.middleware.gzip import GZipMiddleware
from fastapi.responses import HTMLResponse, JSONResponse, PlainTextResponse

from siftcast.core.errors import SiftcastError
from siftcast.monitor import json_api, routes
from siftcast.monitor.pages import policy, served
from siftcast.store.reports import Engine

PASSWORD_VARIABLE = "SIFTCAST_DASHBOARD_PASSWORD"

_HEADERS = {
    "Content-Security-Policy": policy("'self'", "'self'") + "; connect-src 'self'; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
    "Cache-Control": "no-store",
}


def build(find_database: Callable[[], Engine | None], password: str) -> FastAPI:
    app = FastAPI(title="siftcast", version=version("siftcast"), docs_url=None, redoc_url=None)
    app.state.engine, app.state.find_database = None, find_database
    with suppress(SiftcastError):  # found now, a database that is later deleted is not taken for one yet to be made
        app.state.engine = find_database()
    app.include_router(routes.router)
    app.include_router(json_api.router)
    app.add_middleware(GZipMiddleware, compresslevel=3)
    # Without turns, a crowd takes every thread to wait for a connection, and those that hold one can never finish.
    turns = asyncio.Semaphore(4)

    @app.middleware("http")
    async def guard(request: Request, answer: Callable[[Request], Awaitable[Response]]) -> Response:
        response = _refusal(request, password)
        if response is None:
            async with turns:
                response = await answer(request)
        for name, value in _HEADERS.items():
            response.headers.setdefault(name, value)
        return response

    @app.exception_handler(404)
    def missing(request: Request, error: HTTPException) -> Response:
        return _failure(request, 404, error.detail)

    @app.exception_handler(RequestValidationError)
    async def malformed(request: Request, error: RequestValidationError) -> Response:
        if _for_machines(request):
            return await request_validation_exception_handler(request, error)
        return _failure(request, 404, "Not Found")

    @app.exception_handler(SiftcastError)
    def unavailable(request: Request, error: SiftcastError) -> Response:
        # Anyone may ask for /health, so it does not say where the database is.
        return _failure(request, 503, "The database does not answer." if _is_open(request) else str(error))

    return app


def is_loopback(host: str) -> bool:
    try:
        return host.lower() == "localhost" or ip_address(host).is_loopback
    except ValueError:
        return False


def _refusal(request: Request, password: str) -> Response | None:
    if password:
        if _is_open(request) or secrets.compare_digest(_given_password(request), password.encode()):
            return None
        challenge = {"WWW-Authenticate": 'Basic realm="siftcast", charset="UTF-8"'}
        return PlainTextResponse("Give the dashboard's password, with any user name.", 401, challenge)
    # A web page elsewhere can point its own name at 127.0.0.1, but it cannot hide that name.
    if is_loopback(_given_host(request)):
        return None
    return PlainTextResponse(f"Use localhost, or set {PASSWORD_VARIABLE} to serve under another name.", 400)


def _given_host(request: Request) -> str:
    try:
        return urlsplit("//" + request.headers.get("host", "")).hostname or ""
    except ValueError:
        return ""


def _given_password(request: Request) -> bytes:
    try:
        return base64.b64decode(request.headers.get("authorization", "").partition(" ")[2]).partition(b":")[2]
    except ValueError:
        return b""


def _is_open(request: Request) -> bool:
    # Not request.url, which is put together from the Host header.
    return bool(request.scope["path"] == "/health")


def _for_machines(request: Request) -> bool:
    return bool(request.scope["path"].startswith(("/api/", "/health", "/metrics")))


def _failure(request: Request, code: int, message: str) -> Response:
    if _for_machines(request):
        return JSONResponse({"detail": message}, code)
    return HTMLResponse(served("failure.html", code=code, message=message), code)
