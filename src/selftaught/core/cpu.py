"""How many cores this process may really use."""

import os

from loky import cpu_count

CORES: int = cpu_count()  # a container sees its host's cores, but is throttled beyond its quota
if (os.cpu_count() or 1) > CORES:  # BLAS reads this when NumPy is imported
    os.environ.setdefault("OMP_NUM_THREADS", str(CORES))
