"""One row of the benchmark's table."""

from attrs import frozen


@frozen
class Row:
    measure: str
    ours: str
    floor: str
    result: str
    target: str
    met: bool

    def __str__(self):
        cells = (self.measure, self.ours, self.floor, self.result, self.target)
        return f"| {' | '.join(cells)} | {'met' if self.met else 'MISSED'} |"


HEADER = "| Measure | Ours | Floor | Result | Target | |\n| --- | --- | --- | --- | --- | --- |"


def seconds(value):
    if value < 0.01:
        return f"{value * 1000:.2f} ms"
    return f"{value * 1000:.1f} ms" if value < 1 else f"{value:.2f} s"


def at_most(measure, ours, floor, ratio):
    times = f"{ours / floor:.2f}×"
    return Row(measure, seconds(ours), seconds(floor), times, f"≤ {ratio}×", ours / floor <= ratio)


def at_least(measure, ours, floor, share):
    rates = (f"{rate:.3g}/s" for rate in (ours, floor))
    return Row(measure, *rates, f"{ours / floor:.1%}", f"≥ {share:.0%}", ours / floor >= share)


def under(measure, ours, limit, unit):
    return Row(measure, f"{ours:.3g} {unit}", "", "", f"< {limit} {unit}", ours < limit)
