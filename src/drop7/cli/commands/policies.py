"""`drop7 policies`."""

from typing import Annotated, Any

import typer

from drop7.cli.output import AsJson, make_console, make_table, print_json
from drop7.errors import make_unknown_name_error
lazy from drop7 import registry
lazy from drop7.planners.base import MAX_DECISION_COST


def policies(
    name: Annotated[str | None, typer.Argument(help="Show only this policy or leaf.")] = None,
    as_json: AsJson = False,
) -> None:
    """List every policy and leaf, with keys, defaults and limits.

    Example: drop7 policies open-loop
    """
    families = {
        spec_name: family for family in ("policy", "leaf") for spec_name in registry.list_names(family)
    }
    if name is not None and name not in families:
        raise make_unknown_name_error("policy or leaf", name, families)
    listing: dict[str, Any] = {"policies": [], "leaves": []}
    for spec_name in [name] if name else families:
        listing["policies" if families[spec_name] == "policy" else "leaves"].append(
            registry.describe_spec(families[spec_name], spec_name)
        )
    if as_json:
        print_json(listing)
        return

    console = make_console()
    for heading, entries in listing.items():
        if entries:
            console.print(f"{heading.upper()}\n", style="bold")
        for entry in entries:
            console.print(f"{entry['name']}: {entry['summary']}", style="bold")
            table = make_table("  key", "default", "allowed", "meaning", text_columns=4)
            for key in entry["keys"]:
                table.add_row(f"  {key['key']}", key["default"] or "unset", key["allowed"], key["meaning"])
            console.print(table if entry["keys"] else "", end="")
            console.print()
    console.print(
        "Write name:key=value,... and put a nested spec in parentheses: rollout:leaf=(fair:height_load=-25)"
    )
    console.print(
        f"A spec is rejected if one decision could cost more than {MAX_DECISION_COST:.0e} engine moves."
    )
