"""Takes samples in turns, and shows their medians, spreads and ratios."""

import statistics
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

Variants = Mapping[str, Callable[[], float]]


@dataclass
class Table:
    title: str
    # The first variant is the baseline.
    samples: dict[str, list[float]]
    verdicts: list[str] = field(default_factory=list)

    def median(self, name: str) -> float:
        return statistics.median(self.samples[name])

    def extra(self, name: str) -> float:
        return self.median(name) - self.median(next(iter(self.samples)))

    def aim(self, what: str, value: float, *, most: float | None = None, least: float = 0) -> None:
        is_met = value >= least if most is None else value <= most
        bound = f"at least {least:.2f}" if most is None else f"at most {most:.2f}"
        self.verdicts.append(f"{'met' if is_met else 'SHORT'}: {what} is {value:.2f}, {bound}")

    def __str__(self) -> str:
        baseline = self.median(next(iter(self.samples)))
        lines = [f"{self.title:<44}{'median':>10}{'min':>10}{'max':>10}{'extra':>10}{'ratio':>9}"]
        for name, values in self.samples.items():
            median = self.median(name)
            spread = f"{median:10.2f}{min(values):10.2f}{max(values):10.2f}"
            lines.append(f"{name:<44}{spread}{self.extra(name):+10.2f}{median / baseline:9.3f}")
        return "\n".join(lines + self.verdicts)


def sample(title: str, variants: Variants, rounds: int) -> Table:
    samples: dict[str, list[float]] = {name: [] for name in variants}
    order = list(variants)
    for _ in range(rounds):
        for name in order:
            samples[name].append(variants[name]())
        order.reverse()
    return Table(title, samples)


def sample_together(title: str, measure: Callable[[], dict[str, float]], rounds: int) -> Table:
    """For a measurement that gives all the variants at once."""
    results = [measure() for _ in range(rounds)]
    return Table(title, {name: [result[name] for result in results] for name in results[0]})
