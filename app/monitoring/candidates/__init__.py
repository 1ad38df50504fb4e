"""Candidates: another wording, model, connection or a looser gate, certified on rows that production has decided."""
