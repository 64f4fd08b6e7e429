package codec

import (
	"lancegate/internal/columnar"
	"lancegate/lancefmt/internal/pb"
)

// RunTotal returns the number of values in a Whole run-length buffer with 8-bit lengths.
func RunTotal(c *pb.Compression, data []byte) (int, bool) {
	if c.GetRunLength().GetLengths().GetFlat().GetBits() != 8 {
		return 0, false
	}
	cursor, total := Cursor{Data: data}, 0
	cursor.Take(cursor.Uint(8))
	for _, length := range cursor.Rest() {
		total += int(length)
	}
	return total, true
}

// runStep values are written at a time, past the end of a shorter run, so that its length costs no branch.
const runStep = 8

func expandRuns(arena *columnar.Arena, c *pb.Compression_RunLength, values, lengths []byte, n int) (Block, error) {
	if c.GetValues().GetFlat() == nil || c.GetLengths().GetFlat() == nil {
		return Block{}, unknownCompression(&pb.Compression{RunLength: c})
	}
	width, err := integerWidth(c.GetValues().GetFlat().GetBits())
	if err != nil {
		return Block{}, err
	}
	lengthWidth, err := integerWidth(c.GetLengths().GetFlat().GetBits())
	if err != nil {
		return Block{}, err
	}
	counts, total := columnar.Alloc[int](arena, min(len(values)/width, len(lengths)/lengthWidth)), 0
	for run := range counts {
		length := uint64(lengths[run])
		if lengthWidth > 1 {
			length = Uint(lengths[run*lengthWidth:][:lengthWidth])
		}
		counts[run] = int(min(length, uint64(n-total)))
		total += counts[run]
	}
	if total < n {
		return Block{}, short("a run-length buffer")
	}
	data := columnar.Alloc[byte](arena, (n+runStep)*width)
	switch width {
	case 1:
		fillRuns[uint8](data, values, counts)
	case 2:
		fillRuns[uint16](data, values, counts)
	case 4:
		fillRuns[uint32](data, values, counts)
	default:
		fillRuns[uint64](data, values, counts)
	}
	return Block{Len: n, Width: width, Data: data[:n*width]}, nil
}

func fillRuns[T columnar.Number](data, runs []byte, counts []int) {
	out, end := columnar.View[T](data), 0
	for run, v := range columnar.View[T](runs)[:len(counts)] {
		at := end
		for end += counts[run]; at < end; at += runStep {
			step := (*[runStep]T)(out[at:])
			step[0], step[1], step[2], step[3], step[4], step[5], step[6], step[7] = v, v, v, v, v, v, v, v
		}
	}
}
