"""The manual's Python runs, its commands are well formed, and its configs are valid.

A page's Python blocks are one program, less those that follow the comment `<!-- fragment -->`.
Most pages have kernels of their own to compile, so only the guides run without `--every-page`.
"""

import ast
import inspect
import itertools
import re
import runpy
import shlex
import tomllib
from pathlib import Path

import gymnasium as gym
import pytest
import typer

import plyground
from plyground.cli.app import build_app
from plyground.cli.options import overrides
from plyground.envs.registry import GAMES
from plyground.evaluate.config import CompareConfig, TournamentConfig
from plyground.models.named_networks import NETWORKS
from plyground.policies.grammar import Spec
from plyground.policies.names import POLICIES, names_a_model
from plyground.train.registry import LEARNERS, _imported
from plyground.tuning.search import METHODS
from plyground.util.errors import check_keywords
from plyground.util.settings import read_config

ROOT = Path(__file__).parents[1]
PAGES = {
    page.stem: page.read_text("utf-8") for page in [ROOT / "README.md", *ROOT.glob("docs/*.md")]
}
GUIDES = {"README", "concepts", "train-an-agent", "compare-agents", "own-game"}
GUIDES |= {"shaping", "hidden-information"}
APP = typer.main.get_command(build_app())


def blocks(page, language, fragments=True):
    found = re.findall(f"(<!-- fragment -->\n)?```{language}\n(.*?)```", PAGES[page], re.DOTALL)
    return [code for is_fragment, code in found if fragments or not is_fragment]


def pages_with(language, fragments=True):
    return sorted(page for page in PAGES if blocks(page, language, fragments))


def forget_afterwards(code, monkeypatch):
    """Set aside the names that this code registers, which other tests may use too."""
    registries = {"game": [GAMES, gym.registry], "policy": [POLICIES]}
    registries |= {"network": [NETWORKS], "learner": [LEARNERS]}
    for kind, name in re.findall(r'register_(\w+)\("(.*?)"', code):
        for registry in registries.get(kind, ()):
            monkeypatch.setitem(registry, name, None)
            del registry[name]
        if kind not in registries and (game := GAMES.get(name)):  # A heuristic or a reward.
            monkeypatch.setattr(game, "heuristics", {**game.heuristics})
            monkeypatch.setattr(game, "shaping", {})


@pytest.mark.parametrize("page", pages_with("python", fragments=False))
@pytest.mark.usefixtures("no_figures")
def test_the_python_runs(page, request, tmp_path, monkeypatch):
    if page not in GUIDES and not request.config.getoption("--every-page"):
        pytest.skip("needs --every-page")
    code = "\n".join(blocks(page, "python", fragments=False))
    for module in re.findall(r"^(?:from|import) (\w+)", code, re.MULTILINE):
        pytest.importorskip(module)
    forget_afterwards(code, monkeypatch)
    monkeypatch.setenv("LOKY_MAX_CPU_COUNT", "1")  # So that no worker is started.
    monkeypatch.chdir(tmp_path)
    Path("page.py").write_text(code, "utf-8")
    runpy.run_path("page.py", run_name="__main__")


@pytest.mark.parametrize("page", pages_with("python"))
def test_every_call_fits_its_signature(page):
    for node in ast.walk(ast.parse("\n".join(blocks(page, "python")))):
        if isinstance(node, ast.Call) and re.fullmatch(r"plyground\.\w+", ast.unparse(node.func)):
            if node.func.attr in ("TorchModel", "PolicyValue"):
                pytest.importorskip("torch")
            keywords = {keyword.arg: None for keyword in node.keywords if keyword.arg}
            inspect.signature(getattr(plyground, node.func.attr)).bind(*node.args, **keywords)


def commands(page):
    """The words of each of its commands, as a shell would expand `{a,b}` and `$seed`."""
    text = "\n".join(blocks(page, "sh")).replace("\\\n", " ").replace("$seed", "0")
    for line in re.findall(r"(?:^|\| |do )plyground ([^;\n]*)", text, re.MULTILINE):
        words = []
        for word in shlex.split(line, comments=True):
            parts = re.split(r"\{(.*?,.*?)\}", word)
            choices = [part.split(",") if n % 2 else [part] for n, part in enumerate(parts)]
            words += map("".join, itertools.product(*choices))
        yield words


def check_spec(page, spec):
    if spec.name in POLICIES:
        check_keywords(f"option of {spec.name}", spec.options, POLICIES[spec.name])
    else:
        assert names_a_model(spec.text) or f'register_policy("{spec.name}"' in PAGES[page]
    for option in spec.options.values():
        if isinstance(option, Spec):
            check_spec(page, option)


def check_config(page, values):
    if "method" in values:
        METHODS[values["method"]][0].check(values, page)
    elif "algorithm" in values:
        pytest.importorskip("sb3_contrib")
        config = inspect.signature(_imported(LEARNERS[values["algorithm"]])).parameters["config"]
        assert values.keys() <= config.annotation.model_fields.keys()
    else:
        kind = TournamentConfig if "opponents" in values else CompareConfig
        config = kind.check(values, page).model_copy(update={"groups": []})
        for spec in config.arguments()["policies"].values():
            check_spec(page, spec)


@pytest.mark.parametrize("page", pages_with("sh"))
def test_the_commands_have_real_flags_specs_and_keys(page):
    for name, *words in commands(page):
        command = APP.commands[name]
        given, extra, _ = command.make_parser(command.context_class(command)).parse_args(words)
        given = {
            key: value for key, value in given.items() if isinstance(value, str | list | tuple)
        }
        assert not extra
        for file in given.get("imports", ()):
            assert (ROOT / file).exists() or f"`{file}`" in PAGES[page]
        if "env" in given and "imports" not in given and "/" not in given["env"]:
            assert given["env"] in gym.registry
        single = [given[key] for key in ("spec", "policy", "reference") if key in given]
        for spec in [*given.get("specs", ()), *single]:
            check_spec(page, Spec.of(spec))
        if name in ("train", "tune"):
            changes = overrides(given.get("sets"), given.get("env_kwargs"))
            check_config(page, read_config(given["config"], changes))
        elif "config" in given:
            assert read_config(given["config"])


@pytest.mark.parametrize("page", pages_with("toml"))
def test_the_configs_are_valid(page):
    for text in blocks(page, "toml"):
        if "project" not in (values := tomllib.loads(text)):  # That is a pyproject.toml.
            check_config(page, read_config(values))
