"""The union of the pairs' graphs, and its joint fits."""
