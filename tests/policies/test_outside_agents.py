"""Wrappers on our envs, agents made for other envs, and policies made for other rules."""

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.envs.registration import WrapperSpec
from gymnasium.wrappers import FlattenObservation, TransformAction

import plyground
from plyground import PlygroundError

ENV = "Game2048-v0"
#: Our number for each of an agent's up, down, left and right.
ORDER = 0, 2, 3, 1


def native(observation, mask):
    """Left, down, right, up, or the reverse while the top left tile is a 4."""
    wishes = (0, 1, 2, 3) if observation[2, 0, 0] else (3, 2, 1, 0)
    return next(action for action in wishes if mask[action])


def public(board, mask):
    """The same player, for a flat board of face values and up, down, left, right."""
    assert board.shape == (16,)
    wishes = (0, 3, 1, 2) if board[0] == 4 else (2, 1, 3, 0)
    return next(action for action in wishes if mask[action])


class Public(gym.Wrapper):
    """Neither an ActionWrapper nor an ObservationWrapper, and it leaves the masks as they are."""

    def __init__(self, env):
        super().__init__(env)
        self.observation_space = gym.spaces.Box(0, 2**17, (16,), np.float32)

    def reset(self, *, seed=None, options=None):
        observation, info = self.env.reset(seed=seed, options=options)
        return self.faces(observation), info

    def step(self, action):
        observation, *rest = self.env.step(ORDER[action])
        return self.faces(observation), *rest

    def faces(self, planes):
        exponents = planes.argmax(0).ravel()
        return np.where(exponents, 2.0**exponents, 0).astype(np.float32)


class Logger(gym.Wrapper):
    def __init__(self, env, file=None):
        super().__init__(env)
        self.file, self.actions = file, []

    def step(self, action):
        self.actions.append(action)
        if self.file:
            print(action, file=self.file, flush=True)
        return self.env.step(action)


def scores(env, policy, **options):
    return plyground.compare(env, [policy], **{"games": 3, "workers": 1} | options).scores(0)


def episode(env, policy):
    observation, over = env.reset(seed=0)[0], False
    while not over:
        observation, _, ended, cut, info = env.step(policy.predict(observation)[0])
        over = ended or cut
    return info["score"]


@pytest.fixture(scope="module")
def right():
    return scores(ENV, native)


def test_a_function_plays_through_wrappers_however_they_are_given(right):
    gym.register("Public-v0", lambda: Public(gym.make(ENV)))
    wrappers = (WrapperSpec("Public", f"{__name__}:Public", {}),)
    entry = "plyground.entry_points:make_env"
    gym.register("Rewrapped-v0", entry, kwargs={"game": ENV}, additional_wrappers=wrappers)
    env = Public(gym.make(ENV))
    for given in env, "Public-v0", "Rewrapped-v0":
        assert scores(given, public) == right
        with pytest.raises(PlygroundError, match=r"Public changes the actions.*adapt"):
            scores(given, "expectimax")
    policy = plyground.make_policy(public, env)
    assert episode(env, policy) == right[0]
    assert scores(env, policy) == right
    with pytest.raises(PlygroundError, match="other wrappers or none"):
        scores(ENV, policy)


def test_a_wrapped_run_has_tile_rates_replays_and_a_note(tmp_path):
    env = Public(gym.make(ENV))
    result = plyground.compare(env, [public, "random"], games=2, workers=1, out=tmp_path)
    assert result[0].tile_rates
    assert not any(game.illegal_moves for game in result.games)
    assert "wrapped in Public" in result.notes[0]
    assert list(tmp_path.glob("replays*"))


def test_planners_refuse_wrappers_that_they_would_bypass():
    renumbered = TransformAction(gym.make(ENV), ORDER.__getitem__, gym.spaces.Discrete(4))
    sticky = gym.wrappers.StickyAction(gym.make(ENV), 0.1)
    for env in renumbered, sticky, FlattenObservation(gym.make(ENV)):
        for spec in "ntuple", "greedy", plyground.Greedy(ENV):
            with pytest.raises(PlygroundError, match=type(env).__name__):
                plyground.make_policy(spec, env)
        with pytest.raises(PlygroundError, match=type(env).__name__):
            plyground.Greedy(gym.vector.SyncVectorEnv([lambda env=env: env]))
    with pytest.raises(PlygroundError, match="tournament"):
        plyground.tournament(FlattenObservation(gym.make("Isolation-v0")), ["random", "random"])


def test_in_compare_a_planner_needs_no_observation():
    result = plyground.compare(FlattenObservation(gym.make(ENV)), ["greedy"], games=3, workers=1)
    assert result.scores(0) == scores(ENV, "greedy")
    assert "not shown to greedy" in result.notes[1]


def test_wrappers_that_look_on_change_nothing_and_see_no_probe(tmp_path):
    with (tmp_path / "log").open("w") as file:
        env = Logger(gym.wrappers.RecordEpisodeStatistics(gym.make(ENV)), file)
        policy = plyground.make_policy("greedy", env)
        assert (env.actions, (tmp_path / "log").read_text()) == ([], "")
        assert episode(env, policy) == scores(ENV, "greedy")[0]
    shaped = gym.wrappers.TransformReward(Logger(gym.make(ENV)), np.sign)
    assert scores(shaped, "greedy") == scores(ENV, "greedy")


def test_a_vector_env_gives_each_row_its_own_mask():
    batch = gym.vector.SyncVectorEnv([lambda: Public(gym.make(ENV))] * 2)
    policy, observations = plyground.make_policy(public, batch), batch.reset(seed=0)[0]
    for _ in range(40):
        observations = batch.step(policy.predict(observations)[0])[0]
    for episodes in (env.unwrapped.episodes for env in batch.envs):
        assert (episodes.steps[0], episodes.illegal_steps[0]) == (40, 0)
    reversed_actions = gym.wrappers.vector.TransformAction(gym.make_vec(ENV, 2), lambda a: 3 - a)
    with pytest.raises(PlygroundError, match="changes a batch's actions"):
        plyground.make_policy("greedy", reversed_actions)


def test_sb3_models_and_zips_play_as_in_their_own_env(tmp_path):
    contrib = pytest.importorskip("sb3_contrib")
    from stable_baselines3.common.vec_env import DummyVecEnv, VecMonitor, VecNormalize

    env = Public(gym.make(ENV))
    model = contrib.MaskablePPO("MlpPolicy", env, seed=0, policy_kwargs={"net_arch": [8]})
    model.save(path := tmp_path / "model.zip")
    observation, over = env.reset(seed=0)[0], False
    while not over:
        mask = env.unwrapped.action_masks()[list(ORDER)]
        action = model.predict(observation, deterministic=True, action_masks=mask)[0]
        observation, _, over, _, info = env.step(action)
    for agent in model, path:
        assert scores(env, agent, games=1) == [info["score"]]
        adapted = plyground.adapt(agent, actions=ORDER, board="tiles", flat=True)
        assert scores(ENV, adapted, games=1) == [info["score"]]

    batch = VecMonitor(DummyVecEnv([lambda: Public(gym.make(ENV))]))
    batch.seed(0)
    policy, observations, ended = plyground.make_policy(path, batch), batch.reset(), [False]
    while not ended[0]:
        observations, _, ended, infos = batch.step(policy.predict(observations)[0])
    assert infos[0]["score"] == info["score"]
    normalized = VecNormalize(DummyVecEnv([lambda: gym.make(ENV, observation="exponents")]))
    with pytest.raises(PlygroundError, match="VecNormalize changes the observations"):
        plyground.Greedy(normalized)


def test_adapt_puts_a_public_agent_in_our_table_in_workers_too(right):
    def agent(board, mask):
        wishes = (0, 3, 1, 2) if board[0] == 4 else (2, 1, 3, 0)
        return next(action for action in wishes if mask[action])

    line = plyground.adapt(agent, actions="up down left right", board="tiles", flat=True)
    result = plyground.compare(ENV, [line, "greedy"], games=3, workers=2)
    assert result.scores("agent") == right
    assert result["agent"].tile_rates


def test_adapt_shows_each_kind_of_board():
    env, seen = gym.make(ENV), []
    observation = env.reset(options={"board": [[2, 0, 0, 1024], *[[0] * 4] * 3]})[0]
    for board in "tiles", "Exponents", lambda tiles: tiles / 2:
        agent = plyground.adapt(lambda obs, mask: seen.append(obs[0].tolist()) or 0, board=board)
        plyground.make_policy(agent, env).predict(observation)
    assert seen == [[2, 0, 0, 1024], [1, 0, 0, 10], [1, 0, 0, 512]]


@pytest.mark.parametrize(
    ("env", "options", "message"),
    [
        (ENV, {"actions": "up down left left"}, "each of"),
        (ENV, {"actions": "up down left rihgt"}, "Did you mean 'right'"),
        (ENV, {"board": "faces"}, "tiles"),
        ("Isolation-v0", {"board": "tiles"}, "describes 2048"),
    ],
)
def test_adapt_names_a_mistake(env, options, message):
    with pytest.raises(PlygroundError, match=message):
        plyground.make_policy(plyground.adapt(public, **options), env)


def test_deterministic_false_reaches_a_predictor():
    class Agent:
        def predict(self, observation, deterministic=False):
            return int(deterministic), None

    for agent, env in (Agent(), gym.make(ENV)), (Agent(), Public(gym.make(ENV))):
        policy, observation = plyground.make_policy(agent, env), env.reset(seed=0)[0]
        assert [policy.predict(observation, deterministic=d)[0] for d in (False, True)] == [0, 1]


def test_a_policy_for_other_rules_is_refused_in_every_role():
    queen = plyground.Random(gym.make("Isolation-v0", moves="queen"))
    knights = gym.make("Isolation-v0", moves="knight")
    for use in (
        lambda: plyground.make_policy(queen, knights),
        lambda: gym.make("Isolation-v0", moves="knight", opponent=queen),
        lambda: plyground.MCTS(knights, rollout=queen),
        lambda: plyground.MCTS(knights, prior=queen),
        lambda: plyground.make_policy(plyground.Random(ENV), gym.make(ENV, four_probability=0.2)),
    ):
        with pytest.raises(PlygroundError, match="whose rules are not those"):
            use()


@pytest.mark.parametrize(
    "arguments", [{"size": "4x4"}, {"reward": "log_score"}, {"target_tile": 64}]
)
def test_harmless_arguments_are_accepted(arguments):
    policy = plyground.Random(ENV)
    assert plyground.make_policy(policy, gym.make(ENV, **arguments)) is policy


def test_a_wrappers_own_masks_reach_a_function():
    class NeverUp(gym.Wrapper):
        def action_masks(self):
            return self.env.unwrapped.action_masks() & [False, True, True, True]

    env, seen = NeverUp(gym.make(ENV)), []
    scores(env, lambda obs, mask: seen.append(mask[0]) or int(np.argmax(mask)), max_moves=10)
    assert seen == [False] * 30
    assert scores(env, "greedy") == scores(ENV, "greedy")


def test_a_wrapper_that_closes_over_its_env_reads_the_copy(right):
    inner = gym.make(ENV)
    space = inner.observation_space
    env = gym.wrappers.TransformObservation(
        inner, lambda _: inner.unwrapped.game.observation(inner.unwrapped.state), space
    )
    env.reset(seed=9)
    assert scores(env, native) == right
