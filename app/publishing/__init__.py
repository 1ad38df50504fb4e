"""From a run to a served file: choosing gates, revisions and channels, serving, and the leaderboard."""
