"""Clusters on the lab's hosts that Slipway did not build."""
