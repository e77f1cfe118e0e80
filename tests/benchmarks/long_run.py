"""Whether the cost of a photograph, and memory, stay flat from 2,000 photographs to 20,000."""

from tests.benchmarks.measure import CORES, distinct_archive, photographs, show, timed


def main(folder):
    files, costs = photographs("eval/diaretdb1"), {}
    for run, count in enumerate((CORES, CORES, 2000, 20_000)):  # The first makes Prefect's database.
        source = distinct_archive(folder / f"photos{run}", files, count)
        costs[count] = timed("screen", source, "--store", folder / f"store{run}")
    start_up = costs.pop(CORES).seconds
    for count, cost in costs.items():
        show(f"{count:,} photographs, start-up aside", 1000 * CORES * (cost.seconds - start_up) / count, "core ms each")
        show("  the flow's memory", cost.flow_mb, "MB")
        show("  a worker's memory", cost.worker_mb, "MB")
