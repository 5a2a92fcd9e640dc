"""Numerics that the simulators share: checks, device plans, batching and derivative rules."""
