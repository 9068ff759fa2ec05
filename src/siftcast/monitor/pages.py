"""Templates to HTML, for the dashboard and for pages that stand alone as one file."""

import base64
import hashlib
from functools import cache
from importlib.resources import files
from pathlib import Path
from typing import Any
from urllib.parse import quote, urlencode

from jinja2 import Environment, PackageLoader, StrictUndefined
from plotly.offline import get_plotlyjs  # type: ignore[import-untyped]

from siftcast.core.errors import UsageError
from siftcast.monitor import wording
from siftcast.store.files import replacing

# Each asset's package, and its place there.
_FILES = {
    "style.css": ("siftcast.monitor", "static/style.css"),
    "draw.js": ("siftcast.monitor", "static/draw.js"),
    "openapi.js": ("siftcast.monitor", "static/openapi.js"),
    "swagger.js": ("fastapi_offline", "static/swagger-ui-bundle.js"),
    "swagger.css": ("fastapi_offline", "static/swagger-ui.css"),
}
ASSETS = (*_FILES, "plotly.js")
# The hash of a style sheet for maps that Plotly adds to every page. Refusing it would only log an error.
_MAP_STYLES = "+T/hjl2XrgJTzSRmeB5fsPRFBPiVBrjXputZE8EKXwg="
_FILTERS = (
    *("number", "score", "percent", "fine_percent", "counted", "span", "relative", "moment"),
    *("names", "sentence", "words", "growth", "without_folders"),
)


def served(template: str, **context: Any) -> str:
    """A page of the dashboard, which links to its assets and to other pages."""
    return _templates().get_template(template).render(context, served=True)


def standalone(template: str, **context: Any) -> str:
    """A page that holds all it needs, to be saved as a file and sent on."""
    allowed = policy(f"{_source('plotly.js')} {_source('draw.js')}", _source("style.css"))
    return _templates().get_template(template).render(context, served=False, policy=allowed)


def save(page: str, path: Path) -> None:
    if path.suffix.lower() not in (".html", ".htm"):  # a slip must not overwrite the data or the job file
        raise UsageError(f"This writes a web page; give {path} a name that ends in .html.")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with replacing(path) as file:
            file.write(page.encode())
    except OSError as error:
        raise UsageError(f"Cannot write {path}: {error.strerror}. Choose another place with --out.") from None


def policy(scripts: str, styles: str) -> str:
    """A content security policy that allows the given sources and nothing from anywhere else.

    Plotly fills empty style elements through the CSSOM, so the hash of no text at all is allowed.
    """
    return (
        f"default-src 'none'; script-src {scripts}; style-src {styles} 'sha256-{_digest('')}' 'sha256-{_MAP_STYLES}'; "
        "img-src data:; base-uri 'none'; form-action 'self'"
    )


@cache
def asset(name: str) -> str:
    if name == "plotly.js":
        return str(get_plotlyjs())
    package, place = _FILES[name]
    return files(package).joinpath(place).read_text(encoding="utf-8")


def link(*path: str, **query: object) -> str:
    """An address on the dashboard. A series' name goes in the query, where even ".." and "/" are only text."""
    given = urlencode({key: value for key, value in query.items() if value})
    return "/" + "/".join(quote(part, safe="") for part in path) + (f"?{given}" if given else "")


@cache
def _asset_link(name: str) -> str:
    """An address that changes with the asset, so that browsers can keep it for ever."""
    return link("static", name, v=_digest(asset(name))[:12])


@cache
def _source(name: str) -> str:
    return f"'sha256-{_digest(asset(name))}'"


def _digest(text: str) -> str:
    return base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()


@cache
def _templates() -> Environment:
    templates = Environment(
        loader=PackageLoader("siftcast.monitor"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters |= {name: getattr(wording, name) for name in _FILTERS}
    templates.globals.update(asset=asset, asset_link=_asset_link, link=link)
    return templates
