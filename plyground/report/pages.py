"""Self-contained HTML pages: no server, no network, and a user's text escaped."""

import base64
import functools
import gzip
import json
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import jinja2
from markupsafe import Markup

from plyground.runs.records.replays import Replay
from plyground.util.text import printable


def replay_page(replay: Replay, env: str) -> str:
    return render_page("watch.html", [replay], env=env)


def render_page(template: str, replays: Sequence[Replay], **values: Any) -> str:
    packed = [(replay, _pack(replay)) for replay in replays]
    page = _templates().get_template(template)
    return page.render(replays=packed, **values)


def _pack(replay: Replay) -> str:
    text = json.dumps(vars(replay), separators=(",", ":"))
    return base64.b64encode(gzip.compress(text.encode(), 6, mtime=0)).decode()


@functools.cache
def _templates() -> jinja2.Environment:
    templates = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent / "assets"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        finalize=lambda value: printable(value) if type(value) is str else value,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters["breakable"] = _breakable
    return templates


def _breakable(text: str) -> Markup:
    """A spec that may wrap after its colon and commas."""
    return Markup("<wbr>").join(re.split(r"(?<=[:,/])(?=[A-Za-z])", printable(text)))
