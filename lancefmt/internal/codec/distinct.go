package codec

import (
	"bytes"
	"math"
	"math/bits"
	"math/rand/v2"

	"github.com/zeebo/xxh3"
)

// Distinct numbers values in the order in which they first come.
type Distinct struct {
	Values Block
	// slots is a hash table with open addressing. It holds a value's number plus 1, and stays under half full.
	slots []uint32
	seed  uint64
}

// NewDistinct prepares for values of a block's shape.
func NewDistinct(like *Block) *Distinct {
	return &Distinct{Values: like.Shaped(), slots: make([]uint32, 256), seed: rand.Uint64()}
}

// Index returns the number of a value, which is added if it is new.
func (d *Distinct) Index(value []byte) uint32 {
	slot := d.find(value)
	if *slot != 0 {
		return *slot - 1
	}
	if d.Values.Offsets != nil {
		d.Values.AppendValue(value)
	} else {
		d.Values.Data, d.Values.Len = append(d.Values.Data, value...), d.Values.Len+1
	}
	if *slot = uint32(d.Values.Len); 2*d.Values.Len > len(d.slots) {
		d.slots = make([]uint32, 4*len(d.slots))
		for i := range d.Values.Len {
			*d.find(d.Values.Value(i)) = uint32(i + 1)
		}
	}
	return uint32(d.Values.Len - 1)
}

func (d *Distinct) find(value []byte) *uint32 {
	for at := xxh3.HashSeed(value, d.seed); ; at++ {
		if slot := &d.slots[at&uint64(len(d.slots)-1)]; *slot == 0 || bytes.Equal(d.Values.Value(int(*slot-1)), value) {
			return slot
		}
	}
}

// LooksDiverse reports whether a sample shows that a block has well over some number of distinct values.
// It draws enough to expect about 128 repeats at that number, so a block with no more is all but never misjudged.
func LooksDiverse(values *Block, limit int) bool {
	draws := 16 << (bits.Len(uint(limit)) / 2)
	if 2*draws > limit {
		return false
	}
	seen, random := NewDistinct(values), rand.New(rand.NewPCG(1, 1))
	for range draws {
		seen.Index(values.Value(random.IntN(values.Len)))
	}
	repeatsAtLimit := float64(draws) + float64(limit)*math.Expm1(-float64(draws)/float64(limit))
	return float64(draws-seen.Values.Len) < 0.6*repeatsAtLimit
}
