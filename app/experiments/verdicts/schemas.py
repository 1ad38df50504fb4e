from app.experiments.baselines.schemas import BeforeRelabels

__all__ = ["BeforeRelabels"]
