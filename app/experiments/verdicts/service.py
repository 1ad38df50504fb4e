from app.experiments.baselines.verdicts import Judgement, judge_by_default, label_at

__all__ = ["Judgement", "judge_by_default", "label_at"]
