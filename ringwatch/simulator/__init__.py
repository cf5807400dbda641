"""A seeded simulator of card payments and transfers, for the demo, the tests and the benchmarks."""

from ringwatch.simulator.writer import Simulation, simulate

__all__ = ["Simulation", "simulate"]
