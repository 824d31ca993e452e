"""How far the estimates for each call site are from what a program measures of itself."""

from harness import measure, through, total, workload
from meter import ROUNDS, spread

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


def main() -> None:
    for scene, threads, unit_us in SCENES:
        shares, counts, stackless = zip(*(errors(scene, threads, unit_us) for _ in range(ROUNDS)))
        print(f"{threads:,} threads, {scene}: a share is off by {spread(shares, 1)} points, a "
              f"count by {spread(counts)}%; {spread(stackless, 1)}% has no stack", flush=True)
