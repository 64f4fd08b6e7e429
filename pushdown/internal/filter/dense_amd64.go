//go:build !purego

package filter

import "golang.org/x/sys/cpu"

var useAVX2 = cpu.X86.HasAVX2 && cpu.X86.HasPOPCNT

// These take the keys of the rows from rows[0] on, in whole groups. They keep those at most span above lo, as unsigned numbers.

//go:noescape
func keepShortAVX2(rows, keys []int32, lo, span int32, positions *[256][groupRows]byte) int

//go:noescape
func keepLongAVX2(rows []int32, keys []int64, lo, span int64, positions *[256][groupRows]byte) int
