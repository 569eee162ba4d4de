"""Sphinx's settings, for `make docs`. The pages are plain Markdown, which a Git host shows too."""

import sys
from pathlib import Path

import plyground

sys.path.insert(0, str(Path(__file__).parent / "site"))

project = html_title = "plyground"
release = plyground.__version__
extensions = ["myst_parser", "sphinx.ext.autodoc", "generated_text"]

myst_enable_extensions = ["html_image"]
myst_heading_anchors = 4
smartquotes = False  # It would turn a flag's `--` into a dash.
highlight_language = "text"

# In a docstring, `name` is code, and a link if the reference has that name.
default_role = "py:obj"
add_module_names = False
autodoc_member_order = "bysource"
autodoc_typehints = "none"
toc_object_entries_show_parents = "hide"

html_theme = "furo"
html_theme_options = {"top_of_page_buttons": []}
html_static_path = ["site/manual.css"]
html_css_files = ["manual.css"]
html_show_copyright = html_copy_source = False
