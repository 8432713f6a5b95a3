"""Runs the benchmarks and prints a Markdown table for each module of jobs."""

import argparse
import sys

from tests.benchmarks.harness import discover, jobs_of, machine, outcomes

HEADINGS = [
    *("job", "rows", "interface", "ours", "peers, fastest first", "ratio", "target"),
    *("result", "peak memory", "time at 10x rows"),
]
LEGEND = """
A ratio is the fastest peer's time over ours. Peak memory is what a call adds to the process,
or, where there is a limit, all that a fresh process holds."""


def number(value):
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def duration(seconds):
    return f"{number(seconds)} s" if seconds >= 1 else f"{number(seconds * 1000)} ms"


def times(ratio):
    return "" if ratio is None else f"{number(ratio)}x"


def cells(outcome):
    peers = sorted(outcome.peers.items(), key=lambda peer: peer[1])
    limit = outcome.job.max_mb
    return [
        outcome.job.name,
        f"{outcome.rows:,}",
        outcome.interface,
        duration(outcome.seconds),
        ", ".join(f"{name} {duration(seconds)}" for name, seconds in peers),
        times(outcome.ratio),
        ", ".join(filter(None, [times(outcome.target), limit and f"{limit:,.0f} MB"])),
        outcome.verdict,
        f"{outcome.peak_mb:,.0f} MB",
        times(outcome.growth),
    ]


def print_row(values):
    print("| " + " | ".join(values) + " |", flush=True)


def chooses(word, module, name):
    """The name of a module chooses that module; any other word, the jobs that mention it."""
    if f"jobs_{word}" in discover():
        return module == f"jobs_{word}"
    return word.lower() in name.lower()


def main():
    parser = argparse.ArgumentParser("python -m tests.benchmarks", description=__doc__)
    parser.add_argument("words", nargs="*", help="a module, or words in a job's name")
    parser.add_argument("--scale", type=float, default=1.0, help="multiply each job's rows by this")
    arguments = parser.parse_args()

    results = []
    for module in discover():
        chosen = [
            job
            for job in jobs_of(module)
            if all(chooses(word, module, job.name) for word in arguments.words)
        ]
        if chosen:
            print(f"\n## {module.removeprefix('jobs_')}\n")
            print_row(HEADINGS)
            print_row(["---"] * len(HEADINGS))
        for job in chosen:
            for outcome in outcomes(module, job, arguments.scale):
                print_row(cells(outcome))
                results.append(outcome)
    if not results:
        parser.error(f"no job's name holds all of {arguments.words}")
    verdicts = [outcome.verdict for outcome in results]
    wrong = sum(bool(outcome.disagrees_with) for outcome in results)
    print(LEGEND)
    print(f"{machine()}: {verdicts.count('met')} met, {verdicts.count('MISSED')} missed, ", end="")
    print(f"{wrong} disagree.")
    return 1 if wrong else 0


if __name__ == "__main__":
    sys.exit(main())
