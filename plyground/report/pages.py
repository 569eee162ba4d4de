"""Self-contained HTML pages: no server, no network, and a user's text escaped."""

import base64
import functools
import gzip
import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from plyground.report.markup import html_table
from plyground.runs.records.replays import Replay
from plyground.util.text import printable


def replay_page(replay: Replay, env: str) -> str:
    return render_page("watch.html", [replay], env=env)


def render_page(template: str, replays: Sequence[Replay], **values: Any) -> str:
    packed = [(replay, _pack(replay)) for replay in replays]
    page = _templates().get_template(template)
    return str(page.render(replays=packed, **values))


def _pack(replay: Replay) -> str:
    text = json.dumps(vars(replay), separators=(",", ":"))
    return base64.b64encode(gzip.compress(text.encode(), 6, mtime=0)).decode()


@functools.cache
def _templates() -> Any:
    import jinja2  # Only a run that writes a page waits for it.

    templates = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent / "assets"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        finalize=lambda value: printable(value) if type(value) is str else value,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.globals["html_table"] = html_table
    return templates
