"""Where an output's files go, and what they may replace there."""
