"""The course: exercise checks, and copying the notebooks."""
