"""Validated, frozen settings whose defaults say where they come from."""

from collections.abc import Iterator, Mapping
from typing import Annotated, Any, NamedTuple, Self, get_args

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError
from pydantic_core import ErrorDetails

from coordsim.errors import InputError, unknown
from coordsim.kernel.durations import distribution, milliseconds
from coordsim.kernel.frozen import Constant


def _duration(given: object) -> str:
    milliseconds(str(given))
    return str(given)


def _distribution(given: object) -> str:
    distribution(str(given))
    return str(given)


Duration = Annotated[str, BeforeValidator(_duration)]
"""A fixed length of time, such as `10m`."""

Distribution = Annotated[str, BeforeValidator(_distribution)]
"""A duration, or `lognormal(MEDIAN, SIGMA)`, `exponential(MEAN)` or `uniform(LOW, HIGH)`."""

Share = Annotated[float, Field(ge=0, le=1)]


def _sourced(basis: str, default: object, meaning: str, source: str, sweep: Any, limits: Any) -> Any:
    extra: dict[str, Any] = {"basis": basis, "source": source, "sweep": list(sweep), "tune": limits.pop("tune", ())}
    return Field(default, description=meaning, json_schema_extra=extra, **limits)


def measured(default: object, meaning: str, source: str, sweep: tuple[object, ...] = (), **limits: Any) -> Any:
    """A default that was measured on `source`. `sweep` holds the ends of its plausible range."""
    return _sourced("measured", default, meaning, source, sweep, limits)


def published(default: object, meaning: str, source: str, sweep: tuple[object, ...] = (), **limits: Any) -> Any:
    """A default that `source` states."""
    return _sourced("published", default, meaning, source, sweep, limits)


def assumed(default: object, meaning: str, sweep: tuple[object, ...] = (), **limits: Any) -> Any:
    """A default with no evidence behind it.

    For a policy's setting that its designer is free to choose, `tune=(...)` lists the values that `tune` may try.
    """
    return _sourced("assumed", default, meaning, "", sweep, limits)


class Parameter(NamedTuple):
    """One setting and where its value comes from: measured, published, assumed, or given by the user."""

    key: str
    value: object
    basis: str
    meaning: str
    source: str
    sweep: tuple[object, ...]


class Settings(BaseModel, Constant):
    """Frozen settings. A wrong key or value is an `InputError` that names it."""

    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True, allow_inf_nan=False)

    def __init__(self, /, **values: Any) -> None:
        try:
            super().__init__(**values)
        except ValidationError as error:
            problems = [_problem(type(self), details) for details in error.errors()[:3]]
            problems += [f"and {error.error_count() - 3} more"] * (error.error_count() > 3)
            raise InputError("; ".join(problems)) from None

    # Nested settings skip this `__init__`, so that the outermost reports the whole key.
    __init__.__pydantic_base_init__ = True  # type: ignore[attr-defined]

    def given(self) -> dict[str, Any]:
        """The settings that were not left at their defaults."""
        return {key: getattr(self, key) for key in type(self).model_fields if key in self.model_fields_set}

    def but(self, **changes: Any) -> Self:
        """A validated copy with some settings changed."""
        return type(self)(**(self.given() | changes))

    def parameters(self, prefix: str = "") -> Iterator[Parameter]:
        """Every setting that states a basis, those of nested settings included."""
        for key, field in type(self).model_fields.items():
            value, extra = getattr(self, key), field.json_schema_extra
            if isinstance(value, Settings):
                yield from value.parameters(f"{prefix}{key}.")
            elif isinstance(extra, Mapping):
                stated: Mapping[str, Any] = extra
                basis = "given" if key in self.model_fields_set else stated["basis"]
                meaning = field.description or ""
                yield Parameter(prefix + key, value, basis, meaning, stated["source"], tuple(stated["sweep"]))


def _problem(settings: type[BaseModel], details: ErrorDetails) -> str:
    path = [str(part) for part in details["loc"]]
    if details["type"] == "extra_forbidden":
        if path[1:] and path[-1] in settings.model_fields:
            return f"{path[-1]} does not belong to {'.'.join(path[:-1])}; in a file, move it above the first [table]"
        where = "".join(f"{part}." for part in path[:-1])
        return unknown("key", where + path[-1], (where + key for key in _keys(settings, path[:-1])))
    cause = details["msg"].removeprefix("Value error, ").replace("Input should", "should")
    if details["type"] not in ("value_error", "missing"):
        cause += f", not {details['input']!r:.60}"
    return f"{'.'.join(path)}: {cause}" if path else cause


def _keys(annotation: Any, path: list[str]) -> list[str]:
    """The keys of the settings that `path` leads to."""
    if not (isinstance(annotation, type) and issubclass(annotation, BaseModel)):
        return [key for inner in get_args(annotation) for key in _keys(inner, path)]
    fields = annotation.model_fields
    if not path:
        return list(fields)
    return _keys(fields[path[0]].annotation if path[0] in fields else annotation, path[1:])
