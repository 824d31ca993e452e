"""How far the estimates for each call site are from what a program measures of itself."""

from harness import measure, snapshots, through, total, workload
from meter import ROUNDS, spread
from profiles import phase_errors

SITES = ["site_often", "site_twin", "site_medium", "site_seldom"]
SCENES = [("sites", 8, 200), ("sites", 500, 5000), ("sites", 5000, 30_000), ("brief", 200, 4000)]


def errors(scene: str, threads: int, unit_us: int) -> tuple[float, float, float]:
    """The worst share, in points, the worst count, in percent, and the percent with no stack."""
    view, truth = measure("offcpu", "--", *workload("throng", scene, threads, 5000, unit_us))
    rows = [row for row in view["rows"] if row["state"] == "sleeping"]
    by_site = [through(site, rows) for site in SITES]
    whole_ns, true_ns = sum(map(total, by_site)), sum(truth["waited_ns"])
    shares = [abs(total(found) / whole_ns - waited_ns / true_ns)
              for found, waited_ns in zip(by_site, truth["waited_ns"])]
    counts = [abs(total(found, "count") / waits - 1)
              for found, waits in zip(by_site, truth["waits"])]
    stackless = total(row for row in rows if not row["stack"]) / total(rows)
    return 100 * max(shares), 100 * max(counts), 100 * stackless


def worst_phases(load: str) -> tuple[float, ...]:
    """In the cpu view and in wall, in points."""
    (snapshot,), (truth,) = snapshots("cpu,wall", "--", *workload("phases", *load.split(), 5000))
    return tuple(max(map(abs, phase_errors(snapshot["views"][view], truth, clock).values()))
                 for view, clock in (("cpu", "cpu_ns"), ("wall", "wall_ns")))


def main() -> None:
    for scene, threads, unit_us in SCENES:
        shares, counts, stackless = zip(*(errors(scene, threads, unit_us) for _ in range(ROUNDS)))
        print(f"{threads:,} threads, {scene}: a share is off by {spread(shares, 1)} points, a "
              f"count by {spread(counts)}%; {spread(stackless, 1)}% has no stack", flush=True)
    for load in ("cycle 1", "cycle 500", "periodic 100", "periodic 1000"):
        in_cpu, in_wall = zip(*(worst_phases(load) for _ in range(ROUNDS)))
        print(f"phases, {load}: a share is off by {spread(in_cpu, 1)} points in cpu, and by "
              f"{spread(in_wall, 1)} in wall", flush=True)
