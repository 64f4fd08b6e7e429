package filter

// groupRows is how many keys the assembly compares at a time.
const groupRows = 8

// keepInterval keeps the rows whose keys an interval holds. The assembly serves rows that have no gap.
func keepInterval[K int32 | int64](rows []int32, keys []K, only interval) []int32 {
	n, done := 0, 0
	if whole := len(rows) &^ (groupRows - 1); useAVX2 && whole > 0 && int(rows[whole-1]-rows[0]) == whole-1 {
		switch keys := any(keys[rows[0]:][:whole]).(type) {
		case []int32:
			n = keepShortAVX2(rows, keys, int32(only.lo), int32(only.hi-only.lo), &setBits)
		case []int64:
			n = keepLongAVX2(rows, keys, only.lo, only.hi-only.lo, &setBits)
		}
		done = whole
	}
	return rows[:keepIntervalGo(rows, n, rows[done:], keys, only)]
}

// keepIntervalGo writes the rows that it keeps into kept from n on, and returns where they end.
func keepIntervalGo[K int32 | int64](kept []int32, n int, rows []int32, keys []K, only interval) int {
	for _, row := range rows {
		kept[n] = row
		n += count(only.holds(int64(keys[row])))
	}
	return n
}

// setBits lists, for each byte, the positions of its set bits.
var setBits = func() (table [256][groupRows]byte) {
	for mask := range table {
		positions := table[mask][:0]
		for bit := range groupRows {
			if mask>>bit&1 == 1 {
				positions = append(positions, byte(bit))
			}
		}
	}
	return table
}()
