"""Reference implementations of the heuristic leaves' features, one disc at a time. Each is named after its leaf."""

from itertools import groupby
from math import prod

COLUMNS = range(7)


def get_distance_decay(distance):
    return 2.0 ** (1 - distance) if distance >= 1 else 0.0


def combine_noisy_or(*probabilities):
    return 1 - prod(1 - probability for probability in probabilities)


def sum_upper_tail(min_count, probabilities):
    if min_count <= 0:
        return 1.0
    if not probabilities:
        return 0.0
    return probabilities[0] * sum_upper_tail(min_count - 1, probabilities[1:]) + (
        1 - probabilities[0]
    ) * sum_upper_tail(min_count, probabilities[1:])


class BoardAnalysis:
    """The per-disc quantities of a board. A cell is (column, elevation)."""

    def __init__(self, board):
        self.cells = {(i % 7, 7 - i // 7): int(digit) for i, digit in enumerate(board) if digit != "0"}
        self.numbers = {cell: digit for cell, digit in self.cells.items() if digit < 8}
        self.solid = [cell for cell, digit in self.cells.items() if digit == 8]
        self.cracked = [cell for cell, digit in self.cells.items() if digit == 9]
        self.low = [cell for cell, number in self.numbers.items() if number <= 2]
        self.heights = [sum(column == c for column, _ in self.cells) for c in COLUMNS]
        self.growth = {
            cell: combine_noisy_or(self.compute_growth(cell, "row"), self.compute_growth(cell, "column"))
            for cell in self.numbers
        }
        self.release = {
            c: combine_noisy_or(self.compute_release(c, "row"), self.compute_release(c, "column"))
            for c in self.numbers
        }
        self.activity = {
            cell: combine_noisy_or(self.growth[cell], self.release[cell]) for cell in self.numbers
        }

    def get_line(self, cell, axis):
        column, elevation = cell
        if axis == "column":
            return [(column, e) for e in range(1, self.heights[column] + 1)]
        get_span = lambda c: range(min(c, column), max(c, column) + 1)  # noqa: E731
        return [(c, elevation) for c in COLUMNS if all((k, elevation) in self.cells for k in get_span(c))]

    def get_excess(self, cell, axis):
        return len(self.get_line(cell, axis)) - self.numbers[cell]

    def list_line_values(self, cell, axis, values):
        return [
            values[other] for other in self.get_line(cell, axis) if other != cell and other in self.numbers
        ]

    def compute_growth(self, cell, axis):
        (column, elevation), number = cell, self.numbers[cell]
        if axis == "column":
            return get_distance_decay(number - self.heights[column])
        costs = [
            sum(max(0, elevation - height) for height in self.heights[start : start + number])
            for start in range(8 - number)
            if all(start <= c < start + number for c, _ in self.get_line(cell, "row"))
            and not {(start - 1, elevation), (start + number, elevation)} & self.cells.keys()
        ]
        return get_distance_decay(min(costs, default=0))

    def compute_release(self, cell, axis):
        excess = self.get_excess(cell, axis)
        readiness = sorted(self.list_line_values(cell, axis, self.growth), reverse=True)
        return readiness[excess - 1] * get_distance_decay(excess) if 1 <= excess <= len(readiness) else 0.0

    def list_neighbor_values(self, cell, values):
        c, e = cell
        return [values.get(other, 0.0) for other in [(c, e + 1), (c, e - 1), (c - 1, e), (c + 1, e)]]

    def iterate_runs(self, number):
        """Yield each maximal straight run of `number`, with the perpendicular axis."""
        rows = [([(c, e) for c in COLUMNS], "column") for e in range(1, 8)]
        columns = [([(c, e) for e in range(1, 8)], "row") for c in COLUMNS]
        for line, cross_axis in rows + columns:
            for is_match, cells in groupby(line, lambda cell: self.cells.get(cell) == number):
                if is_match:
                    yield list(cells), cross_axis

    def compute_lock(self, cells, axis):
        return 1 - max(
            combine_noisy_or(self.compute_growth(cell, axis), self.compute_release(cell, axis))
            for cell in cells
        )


def combined(board, *_):
    analysis = BoardAnalysis(board)
    sorted_activity = [
        sorted(analysis.list_neighbor_values(cell, analysis.activity), reverse=True)
        for cell in analysis.solid
    ]
    return {
        "open_columns": sum(height < 7 for height in analysis.heights),
        "height_load": sum(e * e for _, e in analysis.cells),
        "solid_cells": len(analysis.solid),
        "cracked_cells": len(analysis.cracked),
        "numbered_cells": len(analysis.numbers),
        "high_low_numbers": sum(e >= 5 for _, e in analysis.low),
        "direct_potential": sum(analysis.growth.values()),
        "latent_chain_potential": sum(analysis.release.values()),
        "cracked_exposure": sum(
            combine_noisy_or(*analysis.list_neighbor_values(cell, analysis.activity))
            for cell in analysis.cracked
        ),
        "solid_exposure": sum(0.35 * readiness[0] + 0.65 * readiness[1] for readiness in sorted_activity),
        "adjacent_ones": sum(
            analysis.compute_lock(line[i : i + 2], axis)
            for line, axis in analysis.iterate_runs(1)
            for i in range(len(line) - 1)
        ),
        "triple_twos": sum(
            max(0, len(line) - 2) ** 2 * analysis.compute_lock(line, axis)
            for line, axis in analysis.iterate_runs(2)
        ),
        "dead_low_numbers": sum(
            1 - analysis.activity[cell]
            for cell in analysis.low
            if analysis.get_excess(cell, "row") > 0 < analysis.get_excess(cell, "column")
        ),
    }


def fair(board, next_disc, rise):
    analysis = BoardAnalysis(board)
    risk = {(c, e): e * e * (1.65 if c in (0, 6) else 1) for c, e in analysis.cells}
    return combined(board) | {
        "covered_height_risk": sum(risk[cell] for cell in analysis.solid)
        + 0.72 * sum(risk[c] for c in analysis.cracked),
        "low_number_height_risk": sum(max(0, e - 2) ** 2 for _, e in analysis.low),
        "danger_height_squared": max(0, max(analysis.heights) - 4) ** 2,
        "roughness": sum(abs(analysis.heights[c] - analysis.heights[c + 1]) for c in range(6)),
        "rise_pressure": sum(height**3 / rise for height in analysis.heights),
        "next_disc_vertical_options": analysis.heights.count(next_disc - 1),
    }


def tunneling(board, *_):
    analysis = BoardAnalysis(board)
    altitude = {(c, e): e * e for c, e in analysis.solid} | {
        (c, e): e * e * 0.68 for c, e in analysis.cracked
    }
    access = {
        (c, e): height
        * combine_noisy_or(
            *[get_distance_decay(e - analysis.heights[side]) for side in (c - 1, c + 1) if side in COLUMNS]
        )
        for (c, e), height in altitude.items()
    }
    cohesion, walls = [0.0] * 7, []
    for c in COLUMNS:
        for number in (5, 6, 7):
            copies = sum(digit == number for (column, _), digit in analysis.numbers.items() if column == c)
            cohesion[c] += copies * (copies - 1) / 2 * get_distance_decay(number - analysis.heights[c])
        walls.append(min(3, sum(abs(column - c) == 1 and e > analysis.heights[c] for column, e in altitude)))
    return combined(board) | {
        "covered_altitude_risk": sum(altitude.values()),
        "edge_covered_altitude_risk": sum(value for (c, _), value in altitude.items() if c in (0, 6)),
        "covered_cliff_access": sum(access.values()),
        "edge_cliff_access": sum(value for (c, _), value in access.items() if c in (0, 6)),
        "high_number_column_cohesion": sum(cohesion),
        "high_number_cliff_cohesion": sum(a * b for a, b in zip(cohesion, walls, strict=True)),
    }


def recursive(board, *_):
    analysis = BoardAnalysis(board)

    def compute_release_probability(cell, axis, activation):
        excess = analysis.get_excess(cell, axis)
        return (
            sum_upper_tail(excess, analysis.list_line_values(cell, axis, activation)) if excess > 0 else 0.0
        )

    def compute_cover_energy(activation):
        neighbors = {
            cell: analysis.list_neighbor_values(cell, activation)
            for cell in analysis.solid + analysis.cracked
        }
        solid = sum(
            0.3 * combine_noisy_or(*neighbors[cell]) + 0.7 * sum_upper_tail(2, neighbors[cell])
            for cell in analysis.solid
        )
        return solid + sum(combine_noisy_or(*neighbors[cell]) for cell in analysis.cracked)

    iterations, chain = [analysis.growth], 0.0
    for t in range(1, 9):
        previous = iterations[-1]
        new = {
            c: max(
                previous[c],
                0.78
                * combine_noisy_or(
                    compute_release_probability(c, "row", previous),
                    compute_release_probability(c, "column", previous),
                ),
            )
            for c in previous
        }
        gain = sum(new[cell] - previous[cell] for cell in previous)
        if gain <= 1e-8:
            break
        iterations.append(new)
        chain += gain * (1 + t / 2) * (t >= 2)
    deep_cover = max(0, compute_cover_energy(iterations[-1]) - compute_cover_energy(iterations[:2][-1]))
    return combined(board) | {"deep_chain_energy": chain, "deep_cover_exposure": deep_cover}
