from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

# Users' values are escaped wherever they stand, and the pages' policy forbids scripts and requests besides.
TEMPLATES = Environment(
    loader=PackageLoader(__package__),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)


def figure(value: Any, form: str = ".3f") -> str:
    return "\N{EN DASH}" if value is None else format(value, form)


TEMPLATES.filters["figure"] = figure


def render(template: str, **values: Any) -> bytes:
    return TEMPLATES.get_template(template).render(values).encode()
