"""What speed costs in tokens."""

from typing import TYPE_CHECKING

from matplotlib.axes import Axes

from coordsim.reports.figures.scales import fit
from coordsim.reports.figures.style import INK, SMALL, canvas, cross, finish, key
from coordsim.reports.figures.variants import at_size, cells_name, variant_look
from coordsim.reports.text import counted, metric_name

if TYPE_CHECKING:
    from coordsim.studies.comparison.result import Comparison


def time_against_cost(study: "Comparison", metric: str | None = None, ax: Axes | None = None) -> Axes:
    """The headline metric against tokens, with a point for each variant and team size."""
    metric, ax, legend = metric or study.metric, canvas(ax), []
    sizes: list[tuple[str, float, float]] = []
    costs = {(row.label, row.agents): row.mean for row in study.rows_of("tokens")}
    points = [
        (costs[row.label, row.agents] or 0, row.mean, row) for row in study.rows_of(metric) if row.mean is not None
    ]
    for variant in study.variants:
        style = variant_look(study, variant.label)
        own = [point for point in points if point[2].label == variant.label]
        ax.plot(*zip(*((x, y) for x, y, row in own if not row.unfinished), strict=True), clip_on=False, **style)
        for x, y, row in own:
            if row.unfinished:
                ax.plot(x, y, clip_on=False, **cross(style["color"]))
            sizes += [(f"{row.agents:,}", x, y)] if len(study.agents) > 1 else []
        legend.append((key(style), cells_name(study, variant.label, [(variant.label, n) for n in study.agents])))
    if any(row.unfinished for _, _, row in points):
        legend.append((key(cross()), "some runs stalled; the mean is of the others"))
    fit(ax.xaxis, "tokens", (x for x, _, _ in points))
    fit(ax.yaxis, metric, (y for _, y, _ in points))
    _label_those_with_room(ax, sizes)
    note = f"Means of {counted(len(study.seeds), 'seed')}." + " Numbers are team sizes." * (len(study.agents) > 1)
    return finish(ax, f"{metric_name(metric, capital=True)} against tokens{at_size(study.agents)}", note, legend)


def _label_those_with_room(ax: Axes, labels: list[tuple[str, float, float]]) -> None:
    taken: list[tuple[float, float]] = []
    for text, x, y in labels:
        across, up = (ax.transScale + ax.transLimits).transform((x, y))
        if all(abs(across - left) > 0.05 or abs(up - low) > 0.04 for left, low in taken):
            taken.append((across, up))
            ax.annotate(text, (x, y), (6, 4), textcoords="offset points", size=SMALL - 1, color=INK)
