import os

# Test problems are too small to gain from threads, and OpenMP crawls when workers share the cores.
os.environ["OMP_NUM_THREADS"] = os.environ["OPENBLAS_NUM_THREADS"] = "1"
