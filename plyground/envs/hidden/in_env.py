"""Looking for two copies of a plain env that show the same, and then take a step differently.

Both take that step with the same action and the same random numbers, so only their state can
explain it.
"""

import functools
import itertools
import random
import time
from collections import defaultdict
from collections.abc import Callable, Hashable
from contextlib import suppress
from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np

from plyground.envs.hidden.in_rules import Hidden
from plyground.envs.interop.copies import EnvCopy
from plyground.envs.interop.plain import Choice, PlainGame, Snapshot
from plyground.util.errors import PlygroundError, brief
from plyground.util.global_generators import global_generators_seeded

#: Resets that differ in their seed, and resets that differ in one of their first random words.
_SEEDS, _WORDS = 100, 128
_PAIRS, _STEPS, _LONGEST_TRIAL, _AUDITED_STEPS = 4, 1_500, 200, 16
#: For each pair's trials: the share of steps that the two take with different random numbers.
_APART = (0.0, 0.5, 0.0, 0.1, 0.5, 0.02)
#: A difference must come back so often, in case the env has chance that no seed fixes.
_REPEATS = 8
#: A slow env is surveyed for no longer than this. Its planners' own moves are still audited.
_MOST_SECONDS = 5.0

Reset = Callable[[EnvCopy], tuple[Any, dict[str, Any]]]


class _Step(NamedTuple):
    action: int
    #: What fixes each copy's random numbers.
    uniforms: tuple[float, float]


class EnvProbe:
    def __init__(self, game: PlainGame) -> None:
        self.game = PlainGame(game.env)  # A planner's own game must learn nothing from this.
        self.draws = random.Random(0)
        self.steps = 0
        self.seeds_globals = False

    def survey(self) -> None:
        """Raise Hidden, or return."""
        deadline, self.seeds_globals = time.process_time() + _MOST_SECONDS, True
        with global_generators_seeded(0):
            original = None
            try:
                pairs = self._starts(original := EnvCopy(self.game.env), deadline)
                trials = itertools.cycle(itertools.product(_APART, pairs))
                for apart, pair in itertools.islice(trials, 12 * len(_APART)):
                    if self.steps < _STEPS and time.process_time() < deadline:
                        self._try(pair, apart, _LONGEST_TRIAL)
            except Exception as error:  # The env's own errors are for the game that meets them.
                if original and isinstance(error, Hidden | PlygroundError):
                    raise

    def follow_move(self, state: Snapshot, action: int) -> None:
        """See if the step that comes next draws something that only later steps show."""
        if not state.is_over and 0 <= action < self.game.num_actions:
            first = _Step(action, (self.draws.random(), self.draws.random()))
            self._try((state, state), 0.0, _AUDITED_STEPS, first)

    def _starts(self, original: EnvCopy, deadline: float) -> list[tuple[Snapshot, Snapshot]]:
        """Pairs of episodes whose starts look alike. One of them is a start and itself."""
        by_seed = [functools.partial(_reset_by_seed, seed) for seed in range(_SEEDS)]
        # The last word is never drawn, so the first of these is the reset that the rest vary.
        places = -1, *range(min(_words_drawn(original.clone()), _WORDS))
        by_word = [functools.partial(_reset_by_word, place) for place in places]
        pairs = [(first := self._start(original.clone(), by_seed[0]), first)]
        for resets, wanted in (by_seed, _PAIRS), (by_word, 3 * _PAIRS):
            scratch, alike = original.clone(), defaultdict[Hashable, list[Reset]](list)
            for reset in resets:
                if time.process_time() < deadline:
                    alike[self._start(scratch, reset).key].append(reset)
            found = [(group[0], other) for group in alike.values() for other in group[1:]]
            for pair in self.draws.sample(found, min(len(found), wanted)):
                one, other = (self._start(original.clone(), reset) for reset in pair)
                if one.key == other.key:
                    pairs.append((one, other))
        return pairs

    def _start(self, copy: EnvCopy, reset: Reset) -> Snapshot:
        observation, info = reset(copy)
        return self.game.snapshot(copy.env, observation, info.get("action_mask"))

    def _try(
        self, pair: tuple[Snapshot, ...], apart: float, most: int, first: _Step | None = None
    ) -> None:
        """Step both until they show something different."""
        (one, other), steps = pair, list[_Step]()
        while len(steps) < most and not one.is_over and one.key == other.key:
            uniform, action = self.draws.random(), self.game.random_action(one, self.draws.random())
            theirs = self.draws.random() if self.draws.random() < apart else uniform
            steps.append(first if first and not steps else _Step(action, (uniform, theirs)))
            shown, self.steps = one.observation, self.steps + 1
            one, other = self._step(one, steps[-1], 0), self._step(other, steps[-1], 1)
        if one.key == other.key or len(set(steps[-1].uniforms)) == 2 or self._is_near(one, other):
            return
        for _ in range(_REPEATS):
            for side, end in enumerate((one, other)):
                state = pair[side]
                for step in steps:
                    state = state if state.is_over else self._step(state, step, side)
                if state.key != end.key:
                    return
        raise Hidden(
            f"in two episodes that have shown the same, up to the observation {brief(shown)}, "
            f"action {steps[-1].action} with the same random numbers gives {_result(one)} in one "
            f"and {_result(other)} in the other"
        )

    def _step(self, state: Snapshot, step: _Step, side: int) -> Snapshot:
        if self.seeds_globals:
            _seed_globals(int(step.uniforms[side] * 2**32))
        return self.game.sample(Choice(state, step.action), step.uniforms[side])

    def _is_near(self, one: Snapshot, other: Snapshot) -> bool:
        """Whether it is only rounding, as when a float32 observation shows a float64 state."""
        with suppress(IndexError, NotImplementedError, TypeError, ValueError):
            flat: Any = functools.partial(gym.spaces.flatten, self.game.observation_space)
            rows = [
                np.append(flat(state.observation), state.reward).astype(float)
                for state in (one, other)
            ]
            same_rest = one.is_over == other.is_over and np.array_equal(one.mask, other.mask)  # type: ignore[arg-type]
            return same_rest and bool(np.allclose(rows[0], rows[1], rtol=1e-5, atol=1e-6))
        return False


def _reset_by_seed(seed: int, copy: EnvCopy) -> Any:
    _seed_globals(seed)
    copy.reseed(seed)
    return copy.env.reset(seed=seed)


def _reset_by_word(place: int, copy: EnvCopy) -> Any:
    """A reset with the same random words but one, which moves one card or one coordinate.

    Other seeds would change the visible cards too. A Mersenne Twister's state is its next words.
    """
    _seed_globals(0)
    copy.reseed(0)
    words = np.random.default_rng(0).integers(2**32, size=624, dtype=np.uint32)
    words[place] = np.random.default_rng(place + 1).integers(2**32)
    twister = np.random.MT19937(0)
    twister.state = {"bit_generator": "MT19937", "state": {"key": words, "pos": 0}}
    copy.env.unwrapped.np_random = np.random.Generator(twister)
    for generator in (random, *copy.generators):
        if generator is random or type(generator) is random.Random:
            generator.setstate((3, (*words.tolist(), 0), None))
    np.random.set_state(("MT19937", words, 0, 0, 0.0))  # noqa: NPY002
    return copy.env.reset()


def _words_drawn(copy: EnvCopy) -> int:
    _reset_by_word(-1, copy)
    own: Any = copy.env.unwrapped.np_random.bit_generator.state
    shared: Any = np.random.get_state(legacy=False)  # noqa: NPY002
    places = [state["state"].get("pos", 0) for state in (own, shared)]
    pythons: list[Any] = [one for one in copy.generators if type(one) is random.Random]
    places += [generator.getstate()[1][-1] for generator in (random, *pythons)]
    return int(max(places))


def _seed_globals(seed: int) -> None:
    random.seed(seed)
    np.random.seed(seed)  # noqa: NPY002


def _result(state: Snapshot) -> str:
    ending = ", and the end," if state.is_over else ""
    return f"{brief(state.observation)} with the reward {state.reward:g}{ending}"
