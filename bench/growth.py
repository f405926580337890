"""Runs each workload at its size and at a quarter of it, and checks that the cost grows as the input does."""

from timing import Bench, Run, shown
from workloads import Workload

# Four times the input costs four times as much if the cost is linear, and sixteen times if it is quadratic.
STEP = 4
TOLERANCE = 1.6
# Below this, the start of the process and the noise of the clock outweigh the work.
LEAST_CPU_SECONDS = 0.02
MEBIBYTE = 1 << 20


def check(bench: Bench, workloads: dict[str, Workload], scale: float) -> bool:
    """Prints a Markdown table, and tells whether every row passes."""
    columns = ["workload", "command", "time", "memory", "output", "growth of CPU time, memory, output", "limit", ""]
    print("|", " | ".join(columns), "|\n|", " | ".join("---" for _ in columns), "|", flush=True)
    passes = True
    for name, workload in workloads.items():
        small_size = max(1, round(workload.size * scale / STEP))
        size = small_size * STEP
        small_runs = bench.time(bench.oxisol, workload, small_size)
        large_runs = bench.time(bench.oxisol, workload, size)
        title = f"`{name}`: {size:,} {workload.about}"
        for command, small, large in zip(workload.commands, small_runs, large_runs, strict=True):
            found = faults(workload, small, large)
            if found:
                passes = False
            cells = [
                title,
                command,
                shown(large),
                f"{large.mebibytes:.0f} MiB",
                f"{large.output_bytes / 1000:,.0f} kB",
                ", ".join(f"{factor:.1f}x" for factor in growth(small, large).values()),
                f"{limit(workload, small, large):.1f}x",
                f"FAILS: {'; '.join(found)}" if found else "passes",
            ]
            print("|", " | ".join(cells), "|", flush=True)
            title = ""
    return passes


def growth(small: Run, large: Run) -> dict[str, float]:
    # CPU time varies less than wall time does with the disk, and with whatever else the machine runs.
    return {
        "CPU time": large.cpu_seconds / max(small.cpu_seconds, LEAST_CPU_SECONDS),
        "memory": large.mebibytes / small.mebibytes,
        "output": large.output_bytes / max(small.output_bytes, 1),
    }


def limit(workload: Workload, small: Run, large: Run) -> float:
    if workload.has_quadratic_state:
        return TOLERANCE * large.state_bytes / max(small.state_bytes, 1)
    return TOLERANCE * STEP


def faults(workload: Workload, small: Run, large: Run) -> list[str]:
    for run in (small, large):
        if run.outcome is None:
            return ["it did not finish"]
        if run.outcome[0] != (1 if workload.error else 0):
            return [f"it exited with {run.outcome[0]}"]
        if workload.error not in run.first_output:
            return [f"it did not report `{workload.error}`"]
    allowed = limit(workload, small, large)
    found = [f"{cost} grows too fast" for cost, factor in growth(small, large).items() if factor > allowed]
    if workload.has_quadratic_state:
        # The growth alone cannot show how many copies of such a state are held. This allows the text of the state
        # before and after the command, as much again for an edge of the order for each dependency, and the program.
        most_mebibytes = 3 * large.state_bytes / MEBIBYTE + 64
        if large.mebibytes > most_mebibytes:
            found.append(f"memory is over {most_mebibytes:.0f} MiB")
    return found
