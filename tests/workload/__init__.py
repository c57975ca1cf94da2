"""Clients that write and read without pause, and check each answer against what was acknowledged."""

from workload.runner import Workload

__all__ = ["Workload"]
