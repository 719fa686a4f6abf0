"""From a template to a page, in which the user's text stays text."""

from typing import Any

from shiftmatch import __version__


def render(template: str, *, whole: bool = True, **context: Any) -> str:
    """Return a whole file, or else a fragment whose styles leave a notebook's own alone."""
    from jinja2 import Environment, PackageLoader, StrictUndefined

    environment = Environment(
        loader=PackageLoader("shiftmatch", "pages"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["show"] = format
    return environment.get_template(template).render(context, whole=whole, version=__version__)
