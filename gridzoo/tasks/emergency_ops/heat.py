"""How a line heats, cools and trips. Its loading is its flow over its limit.

An hour over the limit adds half of the loading to its heat, and it trips sooner than pass 1. So a cold line trips at
once above twice its limit, and no line lasts two hours in a row over it. An hour within the limit takes off a quarter
of the headroom. Cooling thus gives up more energy than the overload carried, and pulsing a line never pays.
"""

from gridzoo.core.compiled import inlined

HEATING = 0.5
COOLING = 0.25
_FULL_LOADING = 1 + 1e-8  # rounding is no overload


@inlined
def is_over(loading: float) -> bool:
    return loading > _FULL_LOADING


@inlined
def heat_after(heat: float, loading: float) -> float:
    """After an hour at this loading."""
    return heat + HEATING * loading if is_over(loading) else max(heat - COOLING * (1 - loading), 0.0)


@inlined
def trips(heat: float, loading: float) -> bool:
    return is_over(loading) and heat + HEATING * loading > _FULL_LOADING


@inlined
def stress(heat: float, loading: float) -> float:
    """The loading, and 1 more if it would trip the line."""
    return loading + trips(heat, loading)
