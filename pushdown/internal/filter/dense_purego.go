//go:build !amd64 || purego

package filter

const useAVX2 = false

// These are never called; they let the dispatching code compile.
var (
	keepShortAVX2 func(rows, keys []int32, lo, span int32, positions *[256][groupRows]byte) int
	keepLongAVX2  func(rows []int32, keys []int64, lo, span int64, positions *[256][groupRows]byte) int
)
