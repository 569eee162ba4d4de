"""A Sphinx extension for text from elsewhere: pages at the root, docstrings and `--help`."""

import inspect
import re
from pathlib import Path

import typer

from plyground.cli.app import build_app

ROOT = Path(__file__).parents[2]
_OPTION = re.compile(r"(\w+(?:, \w+)*): (.*)")


def root_page(name):
    """A page whose links start from the folder above."""
    text = (ROOT / name).read_text("utf-8")
    return re.sub(r'(\]\(|src=")(docs/|(?!https?:|#))', _from_docs, text)


def _from_docs(link):
    return link[1] + ("" if link[2] else "../")


def commands():
    """A section for each command, with a row for each of its arguments."""
    for name, command in typer.main.get_command(build_app()).commands.items():
        context = command.context_class(command, info_name=name)
        usage = " ".join(["plyground", name, *command.collect_usage_pieces(context)])
        yield f"## {name}\n\n{command.help}\n\n```text\n{usage}\n```\n"
        yield "| Argument | Meaning |\n| --- | --- |"
        for parameter in command.params:
            spelling, meaning = parameter.get_help_record(context)
            meaning = re.sub(r"(?<!\S)--[\w-]+", r"`\g<0>`", meaning)
            yield f"| `{re.sub(r' <.*>', '', spelling)}` | {meaning} |"
        yield ""


def complete_page(app, page, source):
    if page == "index":
        source[0] = f"{root_page('README.md')}\n{source[0]}"
    elif page == "changelog":
        source[0] = root_page("CHANGELOG.md")
    elif page == "reference/commands":
        source[0] += "\n" + "\n".join(commands())
    source[0] = source[0].replace("(../CHANGELOG.md", "(changelog.md")


def format_docstring(app, kind, name, thing, options, lines):
    """Lines such as `depth: ...` become a list of arguments, and `docs/page.md` a link."""
    has_arguments = kind in ("class", "function", "method")
    arguments = inspect.signature(thing).parameters.keys() if has_arguments else set()
    for row, line in enumerate(lines):
        line = re.sub(r"docs/([\w-]+)\.md", r":doc:`/\1`", line)
        line = re.sub(r"`([A-Z][a-z]\w*)`", r"`.\1`", line)  # A class links from any module.
        if (option := _OPTION.fullmatch(line)) and {*option[1].split(", ")} <= arguments:
            names = re.sub(r"\w+", r"``\g<0>``", option[1])
            line = f"{names}\n    {option[2]}"
        lines[row] = line
    lines[:] = "\n".join(lines).split("\n")


def setup(app):
    app.connect("source-read", complete_page)
    app.connect("autodoc-process-docstring", format_docstring)
