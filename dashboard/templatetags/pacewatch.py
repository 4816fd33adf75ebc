import statistics
from collections.abc import Mapping
from typing import Any

from django import template

from runners.units import format_quantity

register = template.Library()


@register.filter
def median(metric: Mapping[str, Any]) -> str:
    return format_quantity(statistics.median(metric["samples"]), metric["unit"])


@register.filter
def words(name: str) -> str:
    return name.replace("_", " ")
