"""How results show themselves in Jupyter."""


class Displayed:
    """A result that a notebook shows as the opening of its report."""

    __slots__ = ()

    def _repr_html_(self) -> str:
        from coordsim.reports.pages.rendering import opening

        return opening(self)
