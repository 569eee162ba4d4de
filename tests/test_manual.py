"""The manual covers what is public. `make docs` checks its links and its markup."""

import importlib
import inspect
import re
from pathlib import Path

import pytest

import plyground

ROOT = Path(__file__).parents[1]


def listed_in_the_reference(module):
    names = set()
    for page in (ROOT / "docs" / "reference").glob("*.rst"):
        current = None
        for directive, name in re.findall(r"^\.\. (\w+):: ([\w.]+)", page.read_text("utf-8"), re.M):
            if directive.endswith("module"):
                current = name
            elif current == module:
                names.add(name)
    return names


@pytest.mark.parametrize(
    ("name", "needs"),
    [
        ("plyground", "torch"),
        ("plyground.sb3", "sb3_contrib"),
        ("plyground.pettingzoo", "pettingzoo"),
    ],
)
def test_every_public_name_is_in_the_reference_with_a_docstring(name, needs):
    pytest.importorskip(needs)
    module = importlib.import_module(name)
    public = {*module.__all__, *(("TorchModel", "PolicyValue") if module is plyground else ())}
    assert public - listed_in_the_reference(name) == set()

    def lacks_a_docstring(thing):  # A dataclass with none is given its signature.
        return not thing.__doc__ or thing.__doc__.startswith(f"{thing.__name__}(")

    things = [getattr(module, one) for one in public]
    assert [thing for thing in things if callable(thing) and lacks_a_docstring(thing)] == []


@pytest.mark.parametrize(
    "policy",
    ["AlphaBeta", "Book", "Expectimax", "ISMCTS", "MCTS", "Mirror", "MonteCarlo", "Optimal"],
)
def test_a_planners_docstring_explains_each_of_its_options(policy):
    kind = getattr(plyground, policy)
    options = inspect.signature(kind).parameters.keys() - {"env", "seed"}
    assert options - set(re.findall(r"\w+(?=[:`])", kind.__doc__)) == set()


def test_the_readme_links_to_every_page():
    linked = set(re.findall(r"\(docs/([\w-]+\.md)", (ROOT / "README.md").read_text("utf-8")))
    assert {page.name for page in (ROOT / "docs").glob("*.md")} - linked == {
        "index.md",
        "changelog.md",
    }


def test_the_citation_is_of_this_version():
    assert f"\nversion: {plyground.__version__}\n" in (ROOT / "CITATION.cff").read_text("utf-8")


def test_every_page_that_the_code_names_exists():
    files = [*ROOT.glob("plyground/**/*.py"), *ROOT.glob("examples/*.py"), *ROOT.glob("configs/*")]
    texts = (file.read_text("utf-8") for file in files)
    named = {page for text in texts for page in re.findall(r"docs/[\w-]+\.md", text)}
    assert {page for page in named if not (ROOT / page).exists()} == set()


def test_every_result_table_has_its_place_on_the_page():
    code = "".join(file.read_text("utf-8") for file in ROOT.glob("benchmarks/tables_*.py"))
    tables = re.findall(r'^@table\("([^"]+)"', code, re.M)
    page = (ROOT / "docs" / "baselines.md").read_text("utf-8")
    filled = re.findall(r"<!-- table: (\S+) -->\n\n\|.*?\*Table `\1`.*?<!-- end -->", page, re.S)
    assert sorted(filled) == sorted(tables)
