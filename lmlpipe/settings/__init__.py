"""The settings of a study, typed, each with its default and its line of the manual."""
