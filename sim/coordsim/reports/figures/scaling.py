"""A metric against team size."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from coordsim.studies.comparison.result import Comparison


def scaling(study: "Comparison", metric: str | None = None, ax: "Axes | None" = None) -> "Axes":
    """A line for each variant, with the band of its 95% intervals. A team size with a stalled run is left out."""
    if ax is None:
        from matplotlib import pyplot

        ax = pyplot.subplots(layout="constrained")[1]
    metric, rows = metric or study.metric, study.rows_of(metric)
    unit = 3600 if metric.endswith("_s") else 1
    for variant in study.variants:
        own = [row for row in rows if row.label == variant.label]
        sizes = [row.agents or 1 for row in own]
        mean, low, high = (
            [float("nan") if row.unfinished or getattr(row, key) is None else getattr(row, key) / unit for row in own]
            for key in ("mean", "low", "high")
        )
        notes = ["unsafe"] * bool(study.safety[variant.label].broken) + ["stalls"] * any(r.unfinished for r in own)
        label = variant.label + (f" ({', '.join(notes)})" if notes else "")
        (line,) = ax.plot(sizes, mean, marker="o", label=label.replace("$", r"\$"))
        ax.fill_between(sizes, low, high, color=line.get_color(), alpha=0.2)
    ax.set_xscale("log", base=2)
    ax.set_xticks([size or 1 for size in study.agents], [str(size or "") for size in study.agents])
    ax.set(xlabel="agents", ylabel=f"{metric.removesuffix('_s')}{' (hours)' if unit > 1 else ''}", ylim=(0, None))
    ax.legend()
    return ax
