"""Any policy's decision as plain data, for the command line and the playground."""

import dataclasses
from typing import Any

from drop7.game.position import Position
from drop7.planners.decision import ColumnTable, ColumnValues, Decision, Details, Explanation, Forecast

_NO_DETAILS = Details()


def explain_decision(decision: Decision) -> Explanation:
    """Return the forecast, the values and the details of `decision` as text."""
    forecast, specific = decision.forecast, _get_details(decision).explain(decision)
    table: ColumnTable = {}
    notes = []
    if forecast and forecast.life:
        table["life (moves)"] = [format_number(moves, 1) for moves in forecast.life]
        notes.append(f"Life is the expected number of further moves, assuming {forecast.assumption}.")
    if forecast and forecast.points:
        table["expected points"] = [format_number(points) for points in forecast.points]
        table["cost"] = [format_number(cost) for cost in compute_costs(forecast.points)]
        notes.append(
            f"Expected points are those still to come, assuming {forecast.assumption}."
            " A column's cost is how many fewer it expects than the best column."
        )
    elif any(value is not None for value in decision.values):
        table["value (points)"] = [format_number(value) for value in decision.values]
    if not table and not specific.table:
        return Explanation(notes=["This policy gives no values."])
    notes += specific.notes
    if not decision.complete and not specific.table:
        notes.append("A limit stopped the search early.")
    return Explanation(table | specific.table, notes, specific.appendix)


def explain_missing_values(position: Position, decision: Decision) -> tuple[str | None, ...]:
    """Return, for each column, a sentence on why `decision` has no value for it, or None if it has one."""

    def explain_column(column: int) -> str:
        if column not in position.legal_columns:
            return "The column is full."
        if reason := _get_details(decision).explain_missing_value(column):
            return reason
        if not decision.complete:
            return "A limit stopped the search before this column had a comparable value."
        if all(value is None for value in decision.values):
            return "This policy gives no values."
        return "The policy gave this column no comparable value."

    return tuple(
        explain_column(column) if value is None else None for column, value in enumerate(decision.values)
    )


def summarize_details(decision: Decision) -> dict[str, Any]:
    """Return `Details.summarize()` for `decision`, which may have no details or those of a user's policy."""
    return _get_details(decision).summarize()


def serialize_details(decision: Decision) -> dict[str, Any] | None:
    """Return all the details of `decision` as a dictionary, or None unless they are a dataclass."""
    details = decision.details
    if isinstance(details, Details):
        return details.as_dict()
    return dataclasses.asdict(details) if dataclasses.is_dataclass(details) else None  # type: ignore[arg-type]


def serialize_forecast(forecast: Forecast | None) -> dict[str, Any]:
    """Return the JSON entries of `forecast`: `life` and `life_assumes`; `expected_points`, `cost`, `points_assume`."""
    entries: dict[str, Any] = {}
    if forecast and forecast.life:
        entries |= {"life": forecast.life, "life_assumes": forecast.assumption}
    if forecast and forecast.points:
        entries |= {"expected_points": forecast.points, "cost": compute_costs(forecast.points)}
        entries |= {"points_assume": forecast.assumption}
    return entries


def compute_costs(values: ColumnValues) -> ColumnValues:
    """Return how far each entry of `values` is below the largest: the regret of each column."""
    best = max((value for value in values if value is not None), default=0.0)
    return tuple(None if value is None else best - value for value in values)


def format_number(value: float | None, decimals: int = 0) -> str:
    """Return `value` with thousands separators, or "-" for None."""
    return "-" if value is None else f"{value:,.{decimals}f}"


def _get_details(decision: Decision) -> Details:
    return decision.details if isinstance(decision.details, Details) else _NO_DETAILS
