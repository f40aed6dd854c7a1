"""Takes blocks as a cache does that never frees one. Its arguments are the passes, and `True` for
two blocks of the same size in each."""

import random
import sys

from running import MIB
from tracing.jobs.memory import Direct

chance = random.Random(1)
for _ in range(int(sys.argv[1])):
    for mib in (2, 2) if sys.argv[2] == "True" else chance.choices([2, 4, 8], k=2):
        Direct(mib * MIB)
