"""The page of a log-mean linear model."""
