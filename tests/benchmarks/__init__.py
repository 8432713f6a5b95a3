"""Speed and memory beside other tools: `python -m tests.benchmarks [words]`."""
