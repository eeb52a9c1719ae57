"""A D7P engine that plays like `center`: fake_engine.py FAULT TRIGGER [PID_FILE].

It commits FAULT in positions whose `position` line contains TRIGGER, after writing its PID to PID_FILE.
"""

import os
import sys
import time

DELAY_SECONDS = {"hang": 120, "late": 1.5, "slow": 0.05}

fault, trigger, *pid_files = sys.argv[1:]
for line in sys.stdin:
    command = line.split()[0]
    if command == "isready" and fault != "never-ready":
        print("readyok", flush=True)
    elif command == "position":
        board, is_triggered = line.split()[2], trigger in line
    elif command == "go":
        column = next(column for column in (3, 2, 4, 1, 5, 0, 6) if board[column] == "0")
        for pid_file in pid_files * is_triggered:
            with open(pid_file, "a") as stream:  # noqa: PTH123 (pathlib would double the start-up time)
                print(os.getpid(), file=stream)
        if fault == "full":
            column = 3
        elif is_triggered and fault == "exit":
            sys.exit("out of ideas")
        elif is_triggered and fault in DELAY_SECONDS:
            time.sleep(DELAY_SECONDS[fault])
            column = column if fault == "slow" else 0
        elif is_triggered and fault == "flood":
            while True:
                print("info thinking" * 100)
        elif is_triggered and fault == "error":
            print("info error lost")
        elif is_triggered and fault == "garbage":
            column = "left"
        print(f"info ignored\nbestmove {column}", flush=True)
        if fault == "twice":
            print("bestmove 0", flush=True)
