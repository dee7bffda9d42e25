"""Quality control of samples and of variants."""
