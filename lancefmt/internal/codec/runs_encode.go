package codec

import (
	"math"
	"slices"

	"lancegate/internal/columnar"
)

// RunsSize returns about the bytes that SplitRuns makes of some integers, and never fewer.
func RunsSize(data []byte, width int) int {
	count := map[int]func([]byte) int{1: countRuns[uint8], 2: countRuns[uint16], 4: countRuns[uint32], 8: countRuns[uint64]}[width]
	return (count(data) + len(data)/width/math.MaxUint8) * (width + 1)
}

func countRuns[T columnar.Number](data []byte) int {
	values := columnar.View[T](data)
	runs := min(len(values), 1)
	for i := 1; i < len(values); i++ {
		if values[i] != values[i-1] {
			runs++
		}
	}
	return runs
}

// SplitRuns returns the value and the 8-bit length of each run of equal integers.
func SplitRuns(data []byte, width int) (values, lengths []byte) {
	switch width {
	case 1:
		return splitRuns[uint8](data)
	case 2:
		return splitRuns[uint16](data)
	case 4:
		return splitRuns[uint32](data)
	}
	return splitRuns[uint64](data)
}

func splitRuns[T columnar.Number](data []byte) (values, lengths []byte) {
	var runs []T
	for left := columnar.View[T](data); len(left) > 0; {
		n := 1
		for n < min(len(left), math.MaxUint8) && left[n] == left[0] {
			n++
		}
		runs, lengths, left = append(runs, left[0]), append(lengths, byte(n)), left[n:]
	}
	return columnar.Bytes(runs), lengths
}

// WholeRuns is SplitRuns into one buffer: the size of the values, the values and the lengths.
func WholeRuns(data []byte, width int) []byte {
	values, lengths := SplitRuns(data, width)
	return slices.Concat(AppendUint(nil, uint64(len(values)), 8), values, lengths)
}
