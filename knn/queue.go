package knn

import "math"

// queue yields numbered items in order of a float32 key. An entry is the key's order-preserving
// bits above the item, so that one integer comparison decides. Four children to a node halve the depth.
type queue []uint64

func entry(key float32, item uint32) uint64 {
	bits := math.Float32bits(key)
	return uint64(bits^(uint32(int32(bits)>>31)|1<<31))<<32 | uint64(item)
}

func keyOf(entry uint64) float32 {
	bits := uint32(entry >> 32)
	return math.Float32frombits(bits ^ (uint32(int32(^bits)>>31) | 1<<31))
}

// order makes a heap of entries that were appended.
func (q queue) order() {
	for i := (len(q)+2)/4 - 1; i >= 0; i-- {
		q.sink(i, q[i])
	}
}

func (q queue) sink(i int, moving uint64) {
	for first := 4*i + 1; first < len(q); first = 4*i + 1 {
		// Written so that it compiles without branches, which here would be coin tosses.
		last := len(q) - 1
		a, b, c, d := q[first], q[min(first+1, last)], q[min(first+2, last)], q[min(first+3, last)]
		least := min(min(a, b), min(c, d))
		if least >= moving {
			break
		}
		at := first + 3
		if c == least {
			at = first + 2
		}
		if b == least {
			at = first + 1
		}
		if a == least {
			at = first
		}
		q[i], i = least, at
	}
	q[i] = moving
}

func (q *queue) push(moving uint64) {
	*q = append(*q, moving)
	heap, i := *q, len(*q)-1
	for ; i > 0 && heap[(i-1)/4] > moving; i = (i - 1) / 4 {
		heap[i] = heap[(i-1)/4]
	}
	heap[i] = moving
}

func (q *queue) pop() uint64 {
	heap := *q
	top, last := heap[0], heap[len(heap)-1]
	if *q = heap[:len(heap)-1]; len(*q) > 0 {
		q.sink(0, last)
	}
	return top
}
