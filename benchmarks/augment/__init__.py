"""Does TGEditor repair a graph, keep its shape, and help a model? Run as `python -m augment`."""
