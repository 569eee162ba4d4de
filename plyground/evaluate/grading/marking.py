"""From a policy's answers to its mistake rate and regret, with their intervals."""

import itertools
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from plyground.evaluate.grading.exam import Exam, mistakes, regrets
from plyground.runs.records.comparison import Pair
from plyground.runs.records.grading import Answer, Mark, MarkedAnswer, PolicyGrade
from plyground.runs.records.statistics import clustered_interval


def mark_answers(exam: Exam, answers: Sequence[Answer]) -> list[MarkedAnswer]:
    if not answers:
        return []
    questions = [exam.questions[answer.position] for answer in answers]
    scores = np.array([question.scores for question in questions])
    chosen = np.arange(len(answers)), [answer.action for answer in answers]
    verdicts = np.isnan(scores), mistakes(scores, exam.by_outcome), regrets(scores)
    rows = zip(answers, questions, *(one[chosen].tolist() for one in verdicts), strict=True)
    return [MarkedAnswer(a.policy, a.position, q.set, a.action, *own) for a, q, *own in rows]


def mark(exam: Exam, marked: Sequence[MarkedAnswer]) -> Mark:
    if not marked:
        return Mark(0, 0, None, None, None, None)
    questions = [exam.questions[one.position] for one in marked]
    games = [question.game for question in questions]
    wrong, lost = [one.mistake for one in marked], [one.regret for one in marked]
    # With no regret seen, an unseen one could be as large as any here.
    most = max(lost) or float(regrets(np.array([one.scores for one in questions])).max())
    return Mark(
        positions=len(marked),
        mistakes=sum(wrong),
        mistake_rate=float(np.mean(wrong)),
        mistake_ci95=clustered_interval(wrong, games, 0, 1),
        regret=float(np.mean(lost)),
        regret_ci95=clustered_interval(lost, games, 0, most, has_tail=True) if most else None,
    )


def policy_grade(
    exam: Exam, label: str, answers: Sequence[Answer], marked: Sequence[MarkedAnswer], **extra: Any
) -> PolicyGrade:
    names = dict.fromkeys(question.set for question in exam.questions.values())
    sets = {name: [one for one in marked if one.set == name] for name in names if any(names)}
    return PolicyGrade(
        **vars(mark(exam, marked)),
        spec=label,
        sets={name: mark(exam, own) for name, own in sets.items()},
        illegal_moves=sum(one.illegal for one in marked),
        failed=len(exam.questions) - len(marked),
        ms_per_move=1e3 * float(np.mean([one.seconds for one in answers])) if answers else None,
        side_by_side=any(one.side_by_side for one in answers),
        **extra,
    )


def paired_rates(exam: Exam, marked: Mapping[str, Sequence[MarkedAnswer]]) -> list[Pair]:
    """One policy's mistake rate less another's, on the positions that both answered."""
    wrong = {label: {one.position: one.mistake for one in own} for label, own in marked.items()}
    pairs = []
    for a, b in itertools.combinations(wrong, 2):
        if shared := [number for number in wrong[a] if number in wrong[b]]:
            gaps = [wrong[a][number] - wrong[b][number] for number in shared]
            bounds = clustered_interval(gaps, [exam.questions[n].game for n in shared], -1, 1)
            pairs.append(Pair(a, b, float(np.mean(gaps)), bounds))
    return pairs
