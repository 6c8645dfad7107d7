import os
import tempfile

# Test problems are too small to gain from threads, and OpenMP crawls when workers share the cores.
os.environ["OMP_NUM_THREADS"] = os.environ["OPENBLAS_NUM_THREADS"] = "1"

# The cache of checksums, and the list of files that the user has named, are not the tester's own.
_HOME = tempfile.TemporaryDirectory()
os.environ["XDG_CACHE_HOME"] = os.environ["XDG_STATE_HOME"] = _HOME.name
