"""Who owns which paths. A scope covers the paths below it, by whole segments."""

import posixpath
from collections.abc import Iterator
from functools import lru_cache
from itertools import accumulate


@lru_cache(maxsize=4096)
def _keys(path: str) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """The keys under which a scope is filed, and those under which its overlaps are found.

    `/a` files the scope `a` itself and `/a/` whatever lies below it, so no lookup scans other scopes.
    """
    plain = posixpath.normpath("/" + path.strip().replace("\\", "/").lstrip("/")).removesuffix("/**")
    *above, itself = accumulate(plain.rstrip("/").split("/"), "{}/{}".format)
    return (itself, *(f"{folder}/" for folder in above)), (itself, f"{itself}/", *above)


class Scopes:
    """The scopes that are owned at present."""

    def __init__(self) -> None:
        self.filed: dict[str, dict[str, dict[str, str]]] = {}
        """From a key, to an owner, to a request, to its path."""

    def take(self, scope: tuple[str, ...], owner: str, request: str) -> None:
        for path in scope:
            for key in _keys(path)[0]:
                self.filed.setdefault(key, {}).setdefault(owner, {})[request] = path

    def release(self, scope: tuple[str, ...], owner: str, request: str) -> None:
        for key in {key for path in scope for key in _keys(path)[0]}:
            owners = self.filed[key]
            del owners[owner][request]
            if not owners[owner]:
                del owners[owner]
                if not owners:
                    del self.filed[key]

    def overlaps(self, scope: tuple[str, ...], owner: str) -> Iterator[tuple[str, str, str]]:
        """Each (path, request, its path) where another owner's request overlaps this scope."""
        for path in scope:
            for key in _keys(path)[1]:
                if key in self.filed:
                    for rival, held in self.filed[key].items():
                        if rival != owner:
                            yield from ((path, request, theirs) for request, theirs in held.items())
