"""Small valid files of each game format, as decoded JSON."""

BENCH_FORMAT, GAME_FORMAT = "drop7-recorded-game-v2", "drop7-game-v1"
ROW = [4, 6, 2, 1, 5, 3, 7]
BENCH_TAPE = {
    "format": BENCH_FORMAT,
    "ruleset": "drop7-hardcore-5-v1",
    "columns": [3, 3, 6, 6, 5, 0, 0, 0, 0, 0],
    "discs": [2, 1, 5, 6, 7, 2, 3, 2, 4, 5],
    "dropLatentValues": [None] * 10,
    "coveredRows": [ROW, [2, 7, 3, 5, 1, 6, 4]],
}
FOLLOWED_GAME = {
    "format": GAME_FORMAT,
    "ruleset": "drop7-classic-decreasing-v1",
    "board": "0000009/8890988",
    "rise": 2,
    "level": 4,
    "columns": [3, 0],
    "discs": [7, 8],
    "dropLatentValues": [None, 3],
    "coveredRows": [[None, None, 5, None, None, None, None], [None] * 7],
    "boardLatentValues": [2],
    "corrections": [{"move": 0, "board": "0000009/8850098", "latentValues": [None] * 5}],
}
SEQUENCE = {
    "discs": [2, 8, 5],
    "dropLatentValues": [None, 4, None],
    "coveredRows": [ROW],
    "dropsPerLevel": [30],
}
ROUND = {
    "format": "drop7-scripted-round-v1",
    "id": "a",
    "name": "A",
    "generatorSeedHex": "",
    "maximumMoves": 2,
    "discs": [1, 2],
    "latentRows": [ROW, ROW],
}
