"""Figures as files, drawn without pyplot and whatever the user's `rcParams` are."""

import io
import warnings
from collections.abc import Callable

import matplotlib.style

from coordsim.reports.figures.style import Sheet

Draw = Callable[..., object]
"""Draws on the Axes that it is given as `ax`."""

# Text stays text in an SVG, where the browser finds fonts for it, and the same figure gives the same bytes.
_SETTINGS = {"svg.fonttype": "none", "svg.hashsalt": "coordsim"}


def picture(draw: Draw, format: str) -> bytes:
    """The content of an `svg` or `png` file."""
    file = io.BytesIO()
    with matplotlib.style.context(["default", _SETTINGS]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from font")
        sheet = Sheet()
        draw(ax=sheet.subplots())
        sheet.savefig(file, format=format, dpi=150, metadata={"Date": None} if format == "svg" else None)
    return file.getvalue()
