"""Functions that a lower layer calls and an upper layer implements, so that imports point down."""

from collections.abc import Callable
from pkgutil import resolve_name
from typing import TYPE_CHECKING

from spnopt._support.files import PathLike

if TYPE_CHECKING:
    from padd.picture import Picture


class Hook[**P, R]:
    def register(self, target: str) -> None:
        """Set the implementation, as `module:function`. It is imported at the first call."""
        self._target = target

    def __call__(self, *args: P.args, **kwargs: P.kwargs) -> R:
        implementation: Callable[P, R] = resolve_name(self._target)
        return implementation(*args, **kwargs)


draw_picture: Hook[[object], Picture] = Hook()
save_circuit: Hook[[object, PathLike], None] = Hook()


class Drawable:
    """An object for whose type `draw_picture` has a renderer. Notebooks display it as SVG."""

    def to_dot(self) -> str:
        """Return the source for Graphviz, collapsed if the graph is large."""
        return draw_picture(self).to_dot()

    def _repr_svg_(self) -> str:
        return draw_picture(self).to_svg()
