"""Plots, drawings and widgets. Imported on first use of `mg.viz`."""
