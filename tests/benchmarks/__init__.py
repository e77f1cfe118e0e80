"""Measurements that docs/performance.md and docs/model-card.md quote: `python -m tests.benchmarks NAME`."""
