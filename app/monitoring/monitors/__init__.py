"""Monitors: runs and checks on a schedule."""
