"""Takes samples in turns, and shows their medians, spreads and ratios."""

import random
import statistics
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

Variants = Mapping[str, Callable[[], float]]


@dataclass
class Table:
    title: str
    # The first variant is the baseline.
    samples: dict[str, list[float]]
    verdicts: list[str] = field(default_factory=list)
    # The function of `statistics` that makes a figure of a variant's samples.
    average: str = "median"

    def figure(self, name: str) -> float:
        return getattr(statistics, self.average)(self.samples[name])

    def extra(self, name: str) -> float:
        return self.figure(name) - self.figure(next(iter(self.samples)))

    def error(self, name: str) -> float:
        """The standard error of `extra`, where figures are means."""
        compared = (self.samples[name], next(iter(self.samples.values())))
        return sum(statistics.variance(values) / len(values) for values in compared) ** 0.5

    def aim(self, what: str, value: float, *, most: float | None = None, least: float = 0) -> None:
        is_met = value >= least if most is None else value <= most
        bound = f"at least {least:.2f}" if most is None else f"at most {most:.2f}"
        self.verdicts.append(f"{'met' if is_met else 'SHORT'}: {what} is {value:.2f}, {bound}")

    def __str__(self) -> str:
        baseline = self.figure(next(iter(self.samples)))
        lines = [
            f"{self.title:<44}{self.average:>10}{'min':>10}{'max':>10}{'extra':>10}{'ratio':>9}"
        ]
        for name, values in self.samples.items():
            figure = self.figure(name)
            spread = f"{figure:10.2f}{min(values):10.2f}{max(values):10.2f}"
            lines.append(f"{name:<44}{spread}{self.extra(name):+10.2f}{figure / baseline:9.3f}")
        return "\n".join(lines + self.verdicts)


def sample(title: str, variants: Variants, rounds: int) -> Table:
    samples: dict[str, list[float]] = {name: [] for name in variants}
    order = list(variants)
    for _ in range(rounds):
        for name in order:
            samples[name].append(variants[name]())
        order.reverse()
    return Table(title, samples)


def sample_processes(
    title: str, variants: Mapping[str, Sequence[Callable[[], float]]], rounds: int
) -> Table:
    """Two processes of one program differ by more than some variants do, so those have several.

    A sample is one process's mean. Variants with a single process sit out every other round.
    """
    results = {turn: [] for turns in variants.values() for turn in turns}
    for index in range(rounds):
        due = [
            it for turns in variants.values() if len(turns) > 1 or index % 2 == 0 for it in turns
        ]
        for turn in random.sample(due, len(due)):
            results[turn].append(turn())
    means = {name: [trimmed_mean(results[it]) for it in variants[name]] for name in variants}
    return Table(title, means, average="mean")


def trimmed_mean(values: Sequence[float]) -> float:
    """A virtual core has two speeds, as its sibling is busy or not, so a median would jump."""
    cut = len(values) // 10
    return statistics.mean(sorted(values)[cut : len(values) - cut])


def sample_together(title: str, measure: Callable[[], dict[str, float]], rounds: int) -> Table:
    """For a measurement that gives all the variants at once."""
    results = [measure() for _ in range(rounds)]
    return Table(title, {name: [result[name] for result in results] for name in results[0]})
