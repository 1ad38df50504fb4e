"""Monitors: runs and checks on a schedule."""

from app.kit import schedules as schedules
