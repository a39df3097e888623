"""Pages that are one file and work offline."""

import base64
import io
import math
from functools import cache
from pathlib import Path

import jinja2
import numpy as np
from PIL import Image

from quietct.report.atomic import replacing
from quietct.report.charts import line_chart

TEMPLATES = Path(__file__).parent / "templates"


def write_page(path: Path, template: Path, /, **context: object) -> None:
    """Renders a template that extends base.html. Text is escaped, and generators are written as they yield."""
    chunks = _environment(template.parent).get_template(template.name).generate(context)
    with replacing(path) as partial, partial.open("w", encoding="utf-8", errors="replace", newline="\n") as file:
        file.writelines(chunks)


def data_uri(content: bytes, mime_type: str) -> str:
    return f"data:{mime_type};base64,{base64.b64encode(content).decode()}"


def png_uri(pixels: np.ndarray) -> str:
    """From (row, column) or (row, column, RGB) in uint8."""
    buffer = io.BytesIO()
    Image.fromarray(pixels).save(buffer, "PNG")
    return data_uri(buffer.getvalue(), "image/png")


def _number(value: float | None, digits: int = 2) -> str:
    return "\N{EN DASH}" if value is None or math.isnan(value) else f"{value:z.{digits}f}"


def _percent(share: float | None, digits: int = 0) -> str:
    return "\N{EN DASH}" if share is None or math.isnan(share) else f"{share:z.{digits}%}"


def _counted(count: int, singular: str, plural: str | None = None) -> str:
    return f"{count:,} {singular if count == 1 else plural or singular + 's'}"


@cache
def _environment(folder: Path) -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader([folder, TEMPLATES]),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(number=_number, percent=_percent, counted=_counted)
    environment.globals.update(line_chart=line_chart)
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "default": np.generic.item}
    return environment
