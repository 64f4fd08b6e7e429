"""peak.py PROGRAM ARGUMENT... runs a program, and then prints a line with its seconds and its most resident bytes.

Linux starts a program's peak at that of the process which started it, so that process must be a small one.
"""

import resource
import subprocess
import sys
import time

start = time.perf_counter()
subprocess.run(sys.argv[1:], check=True)
print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss << 10)
