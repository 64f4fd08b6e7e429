package store

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func TestSlotsHoldNoMoreThanTheCache(t *testing.T) {
	const size, kept = 1000, 10
	cache, loads := NewCache(kept*(size+entryOverhead)), 0
	get := func(slot *Slot[int], part int) {
		value, err := slot.Cached(cache, CacheKey{Part: [3]int{part}}, func() (*int, int, error) { loads++; return &part, size, nil })
		require.NoError(t, err)
		require.Equal(t, part, *value)
	}
	slots := make([]Slot[int], 100)
	get(&slots[0], 0)
	get(&slots[0], 0)
	require.Eventually(t, func() bool { return slots[0].Peek() != nil }, time.Minute, time.Millisecond)

	var successor Slot[int]
	get(&successor, 0)
	require.Equal(t, 1, loads)
	require.Nil(t, slots[0].value.Load(), "only one slot can hear of the value's end")
	require.NotNil(t, successor.value.Load())

	for part := range slots {
		get(&slots[part], part)
	}
	cache.entries.CleanUp()
	held := 0
	for part := range slots {
		if slots[part].value.Load() != nil {
			held++
		}
	}
	require.Equal(t, kept, held)
}
