"""Usage: hudi_scan.py TABLE ROUNDS reads a whole table with the hudi package, and prints its rows and the seconds of the best round."""

import sys
import time

from hudi import HudiTable

table, rounds = HudiTable(sys.argv[1]), []
for _ in range(int(sys.argv[2])):
    start = time.perf_counter()
    rows = sum(batch.num_rows for batch in table.read())
    rounds.append(time.perf_counter() - start)
print(rows, min(rounds))
