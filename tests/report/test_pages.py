"""The replay page and the report, in headless Chromium."""

import random
import shutil

import gymnasium as gym
import numpy as np
import own_games  # noqa: F401
import pytest
import table_games  # noqa: F401

import plyground
from plyground.core.sketch import PIECE_COLOURS
from plyground.policies.analysis import Analysis
from plyground.report.pages import replay_page
from plyground.runs.records.replays import Recorder, read_replays

NASTY = "</script><img src=x onerror=alert(1)> $\\frac$ & \"'{{7*7}}"


@pytest.fixture(scope="module")
def browser():
    playwright = pytest.importorskip("playwright.sync_api")
    names = ("chromium", "chromium-browser", "google-chrome")
    if not (program := next(filter(None, map(shutil.which, names)), None)):
        pytest.skip("No Chromium on the PATH. Install it to test the pages.")
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=program)


@pytest.fixture
def visit(browser):
    """Open a file at a phone's width. Any error, or request for anything else, fails the test."""
    page, problems = browser.new_page(viewport={"width": 375, "height": 800}), []
    page.on("pageerror", problems.append)
    page.on("console", lambda message: problems.append(message.text))
    page.on("request", lambda r: r.is_navigation_request() or problems.append(r.url))

    def open_file(path):
        page.goto(path.as_uri())
        page.wait_for_selector("#replay[data-loaded]")
        assert page.evaluate("document.documentElement.scrollWidth") == 375
        return page

    yield open_file
    page.close()
    assert not problems


def cells(page, selector):
    script = "all => all.map(cell => [Number(cell.dataset.cell), cell.textContent])"
    return dict(page.eval_on_selector_all(f"#board {selector}", script))


def coloured(page, colour):
    script = "all => all.map(cell => [Number(cell.dataset.cell), cell.style.backgroundColor])"
    wanted = "rgb({}, {}, {})".format(*bytes.fromhex(colour[1:]))
    return {at for at, own in page.eval_on_selector_all("#board div", script) if own == wanted}


def tiles(page):
    shown = cells(page, ".tile")
    return [[int(shown.get(4 * row + col, 0)) for col in range(4)] for row in range(4)]


def played(env_id, spec, seed=0):
    """The env and the policy's analysis at each position, and then the env at the end."""
    env = gym.make(env_id)
    observation, done = env.reset(seed=seed)[0], False
    policy = plyground.make_policy(spec, env, seed)
    while not done:
        analysis = policy.analyze(observation)
        yield env, analysis
        observation, _, done, _, _ = env.step(analysis.action)
    yield env, None


def test_stepping_shows_the_boards_and_values_of_the_game(cli, visit, tmp_path):
    path = tmp_path / "game.html"
    assert cli("watch", "Game2048-v0", "greedy", "--seed", 3, "--out", path).status == 0
    game = [(env.game.tiles(env.state), one) for env, one in played("Game2048-v0", "greedy", 3)]
    page = visit(path)
    for board, analysis in game[:8]:
        assert tiles(page) == board
        for action, text in enumerate(page.locator("#values data").all_inner_texts()):
            shown = None if text == "–" else pytest.approx(float(text.replace(",", "")), abs=1)
            assert analysis.values.get(action) == shown
        page.keyboard.press("ArrowRight")
    page.fill("#scrubber", "50")
    assert tiles(page) == game[50][0]
    page.keyboard.press("ArrowLeft")
    assert tiles(page) == game[49][0]
    page.keyboard.press("End")
    assert tiles(page) == game[-1][0]
    assert "Game over" in page.inner_text("#next")

    # Every tile of one board slides, or stays, and ends where the next board has a tile.
    page.keyboard.press("Home")
    sliding = """() => {
        document.getElementById("forward").click();
        const moves = document.getAnimations().filter((a) => a.effect.getKeyframes()[0].transform);
        return moves.reduce((sum, a) => sum + Number(a.effect.target.textContent), 0);
    }"""
    for board, _ in game[:20]:
        assert page.evaluate(sliding) == sum(map(sum, board))

    page.select_option("#speed", "1000")
    page.keyboard.press("Space")
    page.wait_for_selector("#next:has-text('Game over')")
    assert tiles(page) == game[-1][0]


def test_a_page_of_30000_moves_is_small_and_draws_one_frame_at_a_time(visit, tmp_path):
    env, draws = gym.make("Game2048-v0"), random.Random(0)
    recorder = Recorder(env.game, "noise", 0)
    each = [2**n for n in range(1, 14)]
    every = env.game.from_tiles(np.resize(each, (4, 4)))
    marks = dict(zip(each, recorder.scene.frame(every), strict=False))
    for move in range(30_001):  # Unrelated boards and values, which pack worse than any game.
        board = [[2 ** draws.randint(1, 13) for _ in range(4)] for _ in range(4)]
        recorder.replay.frames.append("".join(marks[tile] for row in board for tile in row))
        recorder.replay.scores.append(25 * move)
        if move < 30_000:
            recorder.choose(0, Analysis(0, {a: draws.uniform(0, 1e6) for a in range(4)}))
    (tmp_path / "long.html").write_text(replay_page(recorder.replay, "2048"), "utf-8")
    assert (tmp_path / "long.html").stat().st_size < 5e6
    page = visit(tmp_path / "long.html")
    page.keyboard.press("End")
    assert (tiles(page), page.inner_text("#move")) == (board, "30,000")
    assert page.locator("*").count() < 200


def test_the_other_games_show_their_boards(cli, visit, tmp_path):
    def stepping(env_id):
        assert cli("watch", env_id, "random", "--out", tmp_path / f"{env_id}.html").status == 0
        page = visit(tmp_path / f"{env_id}.html")
        for env, analysis in played(env_id, "random"):
            yield page, env.game, env.state, analysis
            page.keyboard.press("ArrowRight")

    for page, game, state, _ in stepping("Isolation-v0"):
        marks = dict(enumerate("".join(game.marks(state))))
        pieces = {at: "♞" + "₀₁"[int(mark)] for at, mark in marks.items() if mark in "01"}
        assert cells(page, ".piece") == pieces
        assert coloured(page, "#59636f") == {at for at, mark in marks.items() if mark in "#01"}
        assert "".join(page.locator("#board span").all_inner_texts()) == "1234567abcdefg"
    for page, game, state, analysis in stepping("Tetris-v0"):
        above, empty = coloured(page, "#1f2933"), coloured(page, "#2e3a47")
        landing = coloured(page, "#f7f8fa")
        filled = set(range(40, 240)) - empty - landing
        assert filled == set(game.cells(state).ravel().nonzero()[0] + 40)
        if analysis:
            places = {(row + 4) * 10 + c for row, c in game.landing_cells(state, analysis.action)}
            assert places - (set(range(40)) - above - landing) == landing
    for page, _, state, _ in stepping("TicTacToe-v0"):
        for mark, colour in (("X", "#1f6fb2"), ("O", "#e07b24")):
            assert coloured(page, colour) == {at for at in range(9) if state[at] == mark}
    for page, game, state, _ in stepping("Pig-v0"):
        assert page.inner_text("#board") == game.render_text(state)


def test_a_report_loads_with_its_labels_as_text(visit, tmp_path):
    policies = {NASTY: "random", "=greedy": "greedy"}
    result = plyground.compare("Game2048-v0", policies, games=5, workers=1, out=tmp_path)
    page = visit(tmp_path / "report.html")
    first_row = page.locator("table").first.locator("tr").nth(1).locator("td").all_inner_texts()
    assert first_row[:3] == [NASTY, "5", f"{result[0].mean:,.0f}"]
    # Text of 8 points, as the labels have, is at least 10 pixels high.
    scales = "all => all.map(image => image.width / image.naturalWidth)"
    assert min(page.eval_on_selector_all("picture img", scales)) * 8 * 96 / 72 >= 10
    assert page.eval_on_selector_all("img", "all => all.map(i => i.naturalWidth > 0)") == [True] * 5
    assert page.inner_text("#title").startswith(NASTY)

    page.select_option("#game", index=3)
    page.wait_for_selector("#replay[data-loaded='3']")
    worst, env = read_replays(tmp_path)[3], gym.make("Game2048-v0")
    env.reset(seed=worst.seed)
    for action in worst.actions[:3]:
        env.step(action)
        page.click("#forward")
        assert tiles(page) == env.game.tiles(env.state)
    page.keyboard.press("End")
    assert page.inner_text("#score") == f"{min(result.scores('=greedy')):,}"


@pytest.mark.usefixtures("no_figures")
def test_a_tournaments_replay_says_whose_turn_it_is_and_survives_back_and_reload(visit, tmp_path):
    policies = dict.fromkeys(["a long name, " * 5, "b"], "random")
    plyground.tournament("TicTacToe-v0", policies, games=6, workers=1, out=tmp_path)
    page, replay = visit(tmp_path / "report.html"), read_replays(tmp_path)[1]
    page.select_option("#game", index=1)
    page.wait_for_selector("#replay[data-loaded='1']")
    page.goto("about:blank")
    for come_back in (page.go_back, page.reload):
        come_back()
        page.wait_for_selector("#replay[data-loaded='1']")
        assert replay.title in page.inner_text("#title")
        for move in range(3):
            name = replay.policy.strip() if move % 2 == replay.seat else replay.opponent
            assert page.inner_text("#players .moving") == f"Player {move % 2}: {name}"
            assert page.inner_text("#next").startswith("Random opening") == (move < 2)
            page.click("#forward")
        page.click("#play")
        page.wait_for_selector(
            f"#next:has-text('{replay.opponent} wins, as player {1 - replay.seat}')"
        )

    page.click("#first")
    page.press("#forward", "Space")
    assert (page.inner_text("#move"), page.inner_text("#play")) == ("1", "Play")
    page.press("#speed", "End")
    assert (page.inner_text("#move"), page.input_value("#speed")) == ("1", "1000")

    # On a phone, each number of the standings is in sight, under its heading.
    assert page.locator(".scroll").first.evaluate("t => t.scrollWidth - t.clientWidth") == 0
    score = page.locator("td[data-heading=score]").first
    assert score.evaluate("cell => getComputedStyle(cell, '::before').content") == '"score"'


@pytest.mark.parametrize("seat", [0, 1])
def test_the_key_has_each_players_colour_and_the_reply_is_marked(cli, visit, tmp_path, seat):
    flags = "--env", f"seat={seat}", "--out", tmp_path / "game.html"
    assert cli("watch", "ConnectFour-v0", "random", *flags).status == 0
    page, script = visit(tmp_path / "game.html"), "all => all.map(d => d.style.backgroundColor)"
    blue, orange = page.eval_on_selector_all("#players .disc", script)
    assert (blue, orange) == ("rgb(31, 111, 178)", "rgb(224, 123, 36)")
    for _ in range(3):
        theirs = coloured(page, ["#e07b24", "#1f6fb2"][seat])
        page.keyboard.press("ArrowRight")
        (marked,) = cells(page, ".last")
        assert {marked} == coloured(page, ["#e07b24", "#1f6fb2"][seat]) - theirs
        assert page.inner_text("#reply") == f"Player {1 - seat} played column {marked % 7}"


def test_values_are_rounded_to_their_scale_and_a_dark_page_is_dark(visit, tmp_path):
    game = plyground.make_game("ConnectFour-v0")
    recorder, state = Recorder(game, "mine", 0), game.initial_state()
    for values in ({0: 2.8e-17, 1: -3e-9, 2: 0.256}, {0: 2.8e-17, 1: -1e-17}):
        recorder.show(state, 0)
        recorder.choose(0, Analysis(0, values))
    recorder.show(state, 0)
    (tmp_path / "game.html").write_text(replay_page(recorder.replay, "Connect Four"), "utf-8")
    page = visit(tmp_path / "game.html")
    assert list(cells(page, ".option").values()) == ["0.00", "0.00", "0.26"]
    page.keyboard.press("ArrowRight")
    assert list(cells(page, ".option").values()) == ["0", "0"]
    page.emulate_media(color_scheme="dark")
    assert page.evaluate("getComputedStyle(document.body).backgroundColor") == "rgb(26, 26, 26)"


def test_a_page_of_part_of_a_game_claims_no_length_and_shows_visits(cli, visit, tmp_path):
    flags = "--start", 1, "--max-moves", 1, "--out", tmp_path / "game.html"
    assert (
        cli("watch", "TicTacToe-v0", "mcts:simulations=1000", "--env", "seat=0", *flags).status == 0
    )
    page = visit(tmp_path / "game.html")
    assert (
        page.inner_text("#about")
        == "Moves 1 to 2 by the policy. The game goes on past --max-moves."
    )
    assert page.inner_text("#players").splitlines()[1] == "Player 1 (its opponent): random"
    assert page.inner_text("#units").startswith("In points still to come")
    visits = [int(text) for text in page.locator("#values .visits").all_inner_texts()]
    assert len(visits) == 7
    assert 7 < sum(visits) <= 1000


def test_a_table_of_three_has_a_colour_a_name_and_points_for_each(visit, tmp_path, no_figures):
    policies = {"first": lambda observation, mask: mask.argmax(), "dice": "random"}
    result = plyground.tournament("Trio-v0", policies, games=6, workers=1, out=tmp_path)
    replay, page = read_replays(tmp_path)[0], visit(tmp_path / "report.html")
    match = next(
        g for g in result.games if (g.seed, list(g.policies)) == (replay.seed, replay.names)
    )
    page.click("#last")
    for seat, line in enumerate(page.locator("#players li").all_inner_texts()):
        assert line.startswith(f"{'ABC'[seat]}Player {seat}: {match.policies[seat]}")
        assert f"{match.points[seat]:g} point" in line
        assert coloured(page, PIECE_COLOURS[seat]) == set(match.actions[seat::3])
    assert page.inner_text("#next") == f"Game over. first wins, as player {match.points.index(1)}"
