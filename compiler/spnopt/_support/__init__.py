"""Utilities that know nothing of circuits: arrays, JIT kernels, deadlines, files and messages."""
