"""The one model of a trait: its family, the null model, the score test and its tail."""
