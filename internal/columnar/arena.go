package columnar

import (
	"slices"
	"sync"
	"unsafe"
)

// Arena lends memory that is taken back all at once. A scan that reuses one stays in the processor's
// cache and leaves nothing to the garbage collector. One goroutine may use it at a time.
// A nil Arena gives ordinary memory, which lasts.
type Arena struct {
	block []byte
	used  int
}

// An arena's block grows between these sizes. Whatever is larger than a block is ordinary memory.
const (
	minArenaBlock = 64 << 10
	maxArenaBlock = 8 << 20
)

var arenas = sync.Pool{New: func() any { return new(Arena) }}

// BorrowArena returns an empty arena that should be given back with Return.
func BorrowArena() *Arena { return arenas.Get().(*Arena) }

// Return resets the arena and gives it up.
func (a *Arena) Return() {
	a.Reset()
	arenas.Put(a)
}

// Reset takes back all that was lent, which must no longer be in use.
func (a *Arena) Reset() { a.used = 0 }

// Alloc returns n elements with any content.
func Alloc[T Number](a *Arena, n int) []T {
	const alignment = 64
	size := n * int(unsafe.Sizeof(T(0)))
	if a == nil || size == 0 || size > maxArenaBlock {
		return make([]T, n)
	}
	if a.used+size > len(a.block) {
		a.block, a.used = make([]byte, min(max(2*len(a.block), 2*size, minArenaBlock), maxArenaBlock)), 0
	}
	lent := a.block[a.used : a.used+size]
	a.used += (size + alignment - 1) &^ (alignment - 1)
	return View[T](lent)
}

// Grow is slices.Grow with an arena's memory.
func Grow[T Number](a *Arena, values []T, n int) []T {
	if a == nil || cap(values)-len(values) >= n {
		return slices.Grow(values, n)
	}
	return append(Alloc[T](a, max(len(values)+n, 2*len(values)))[:0], values...)
}
