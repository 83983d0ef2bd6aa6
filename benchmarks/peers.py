"""Time each workload beside its peers, in a process of its own, and print a Markdown table."""

import argparse
import pkgutil
import time
from concurrent.futures import ProcessPoolExecutor
from importlib import import_module
from multiprocessing import get_context

import numpy as np

from . import workloads
from .contest import measure
from .processes import unslow_the_peers
from .won import floor_of


def _row(family: str, index: int, dtype: str, seed: int, ours_only: bool) -> str:
    workload = import_module(f".{family}", workloads.__name__).WORKLOADS[index]
    contest = workload.prepare(np.dtype(dtype), seed)
    time.sleep(0.3)  # BLAS threads spin for a while after making the input
    ours = measure(contest.ours)
    if ours_only or not contest.peers:
        return f"| {workload.name} | {dtype} | {ours.seconds:.3g} |"
    name, peer = min(((name, measure(call)) for name, call in contest.peers.items()), key=lambda pair: pair[1].seconds)
    as_good, quality = contest.quality(ours.result, peer.result)
    ratio, floor = peer.seconds / ours.seconds, floor_of(workload, dtype)
    goal = max(workload.goal, floor)
    reached = "**missed**" if ratio < floor or not as_good else "goal" if ratio >= goal else "floor"
    cells = [workload.name, dtype, f"{ours.seconds:.3g}", name, f"{peer.seconds:.3g}", f"{ratio:.3g}×"]
    return f"| {' | '.join(cells)} | {floor:.3g}× / {goal:.3g}× | {reached} | {quality} |"


def main(arguments: list[str] | None = None) -> None:
    families = [module.name for module in pkgutil.iter_modules(workloads.__path__)]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("families", nargs="*", default=families, help=f"any of: {', '.join(families)}")
    parser.add_argument("--match", nargs="+", default=[""], help="only the rows whose name and dtype hold one of these")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--ours-only", action="store_true", help="skip the peers")
    options = parser.parse_args(arguments)
    unslow_the_peers()
    print("| Workload | Type | Ours, s | Fastest peer | Peer, s | Ratio | Floor / goal | Reached | Quality |")
    print("|---" * 9 + "|")
    for family in options.families:
        for index, workload in enumerate(import_module(f".{family}", workloads.__name__).WORKLOADS):
            for dtype in workload.dtypes:
                if not any(text in f"{workload.name} {dtype}" for text in options.match):
                    continue
                with ProcessPoolExecutor(1, get_context("spawn")) as process:
                    row = process.submit(_row, family, index, dtype, options.seed, options.ours_only)
                    failure = row.exception()
                    print(
                        f"| {workload.name} | {dtype} | **failed**: {failure} |" if failure else row.result(),
                        flush=True,
                    )


if __name__ == "__main__":
    main()
