"""One decision: the kernel's CPU time, and what each interface adds to it."""

import time
from functools import partial
from statistics import median

from inputs import KINDS, get_positions
from interfaces import get_server_cpu_seconds, serve_d7p, serve_playground
from timing import print_heading, print_row, time_call

import drop7
from drop7 import registry
from drop7.game.position import write_positions
from drop7.jit.records import allocate_record, get_address
from drop7.planners.request import REQUEST
from drop7.runtime.cancellation import CancelFlag

POLICIES, LEAVES = registry.BUILT_IN["policy"], registry.BUILT_IN["leaf"]
SMALLEST = [
    "expectimax:depth=1,strata=1",
    "open-loop:scenarios=1,depth=1,width=1",
    "rollout:tapes=1,horizon=1",
    "best:depth=1,squares=1",
]
LARGE = [
    "expectimax:depth=4",
    "open-loop:scenarios=256,depth=1",
    "open-loop:scenarios=256",
    "open-loop:depth=8,width=256",
    "rollout:tapes=4096,horizon=1",
    "rollout:tapes=70",
    "rollout:horizon=2000",
    "rollout:continuation=fast",
]
WARM_UP_POSITION = drop7.Position("0760000/8898888", 2, 3)
INTERFACES = "Python", "D7P", "HTTP"
MIN_RATIO_SECONDS = 1e-3  # from here on, the ratio to the kernel's time is what counts


def list_leaf_variants():
    """Return the spec of each built-in planner with each built-in leaf but its default one."""
    policy_names = [name for name in POLICIES if "leaf" in drop7.policy(name).get_parameters()]
    specs = [drop7.policy(name, leaf=leaf) for name in policy_names for leaf in LEAVES]
    return [str(spec) for spec in specs if str(spec) not in POLICIES]


def make_kernel_timer(policy):
    """Return a function that times the compiled kernel alone."""
    cancel = CancelFlag()
    bound_kernel, request = policy.build_mirrored_kernel(drop7.ruleset("hardcore")), allocate_record(REQUEST)
    address = get_address(request)

    def time_decision(position):
        write_positions(request, [position])
        request["cancel"] = cancel.address
        return time_call(bound_kernel, address, 1, clock=time.thread_time)

    return time_decision


def iterate_timings(spec, client, count, seconds):
    """Yield, for each of the KINDS, a row for each position: the seconds of the kernel and of the INTERFACES.

    Each of those has its own policy instance, which decides each position once, and their order rotates.
    """

    def request_decision(position):
        client.request("decide", {"position": str(position), "policy": spec})

    with serve_d7p(drop7.policy(spec)) as request:
        timers = [
            make_kernel_timer(drop7.policy(spec)),
            partial(time_call, drop7.policy(spec).decide, clock=time.process_time),
            partial(time_call, request, clock=get_server_cpu_seconds),
            partial(time_call, request_decision, clock=get_server_cpu_seconds),
        ]
        for timer in timers:
            timer(WARM_UP_POSITION)
        for kind in KINDS:
            rows = []
            for turn, position in enumerate(get_positions(count)[kind]):
                order = [(turn + step) % len(timers) for step in range(len(timers))]
                rows.append(
                    [seconds for _, seconds in sorted((index, timers[index](position)) for index in order)]
                )
                if len(rows) >= 3 and sum(map(sum, rows)) > seconds:
                    break
            yield rows


def main(full):
    specs = [*POLICIES, *list_leaf_variants(), *SMALLEST, *LARGE] if full else POLICIES
    worst = dict.fromkeys(INTERFACES, (0, ""))
    titles = [*(f"{kind}, ms" for kind in KINDS), *(f"{name} adds, ms" for name in INTERFACES)]
    print_heading("Policy", *titles, "Worst ratio from 1 ms")
    with serve_playground() as client:
        for spec in specs:
            by_kind = list(iterate_timings(spec, client, *((24, 0.15) if full else (5, 0.05))))
            kernels = [median(times[0] for times in rows) for rows in by_kind]
            added, ratios = [], []
            for index, name in enumerate(INTERFACES, 1):
                added.append(median(times[index] - times[0] for rows in by_kind for times in rows))
                for kind, seconds, rows in zip(KINDS, kernels, by_kind, strict=True):
                    if seconds >= MIN_RATIO_SECONDS:
                        ratios.append((median(times[index] / times[0] for times in rows), name))
                        worst[name] = max(
                            worst[name], (ratios[-1][0], f"{spec}, {kind}, {1000 * seconds:.2g} ms")
                        )
            ratio = "{:.2f}, {}".format(*max(ratios)) if ratios else ""
            print_row(f"`{spec}`", *(1000 * seconds for seconds in kernels + added), ratio)
    print(*(f"\nWorst for {name}: {ratio:.2f} ({case})" for name, (ratio, case) in worst.items()), sep="")
