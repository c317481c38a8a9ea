"""Fresh cases from a seed: functions, sizes and layouts that nobody tuned Braze for."""
