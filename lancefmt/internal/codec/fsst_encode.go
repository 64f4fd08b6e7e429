package codec

import (
	"cmp"
	"encoding/binary"
	"maps"
	"math/rand/v2"
	"slices"
)

// This follows "FSST: Fast Random Access String Compression" (Boncz, Neumann and Leis, 2020).
const (
	fsstMagic     = 0x46535354
	fsstTableSize = 8 + 256*9
	// The table is learnt from about fsstSample bytes, in pieces of at most fsstPiece. Each round can double a symbol's length.
	fsstSample = 32 << 10
	fsstPiece  = 256
	fsstRounds = 6
	// While encoding, a code from literalCodes up stands for a byte that has no symbol.
	literalCodes = 256
	allCodes     = 2 * literalCodes
	prefixBits   = 12
)

// symbol is up to 8 bytes, the first of them lowest.
type symbol struct {
	word   uint64
	length int
}

func (s symbol) mask() uint64 { return ^uint64(0) >> (64 - 8*s.length) }

func (s symbol) join(next symbol) symbol {
	return symbol{word: s.word | next.word<<(8*s.length), length: min(s.length+next.length, 8)}
}

type fsstMatch struct {
	code   uint16
	length uint16
}

type longSymbol struct {
	word, mask uint64
	fsstMatch
}

// FSST compresses strings with one table of symbols.
type FSST struct {
	// Ratio is the share of its size that the sample kept.
	Ratio   float64
	symbols [allCodes]symbol
	count   int
	// long holds symbols of three bytes and more, at most one for each hash of the first three.
	long [1 << prefixBits]longSymbol
	// pairs holds the best match for any two bytes, and singles that for a string's last byte.
	pairs   [1 << 16]fsstMatch
	singles [1 << 8]fsstMatch
}

func prefixHash(word uint64) uint32 { return uint32(word) << 8 * 0x9e3779b1 >> (32 - prefixBits) }

// match returns the longest symbol that starts a string, of which word holds the first bytes and anything after its end.
func (f *FSST) match(word uint64, length int) fsstMatch {
	if long := &f.long[prefixHash(word)]; word&long.mask == long.word && uint(long.length)-1 < uint(length) {
		return long.fsstMatch
	} else if length > 1 {
		return f.pairs[uint16(word)]
	}
	return f.singles[uint8(word)]
}

// wordAt returns the 8 bytes from a position, with zeros past the end.
func wordAt(data []byte, at int) uint64 {
	if at+8 <= len(data) {
		return binary.LittleEndian.Uint64(data[at:])
	}
	return Uint(data[at:])
}

// TrainFSST learns the symbols for a block of strings that are not all empty.
func TrainFSST(values *Block) *FSST {
	f, sample := &FSST{}, samplePieces(values)
	for b := range literalCodes {
		f.symbols[literalCodes+b] = symbol{word: uint64(b), length: 1}
	}
	f.adopt(nil)
	for round := range fsstRounds {
		gains := f.gains(&sample, round < fsstRounds-1)
		f.adopt(slices.SortedFunc(maps.Keys(gains), func(a, b symbol) int {
			if byGain := gains[b] - gains[a]; byGain != 0 {
				return byGain
			}
			return cmp.Or(cmp.Compare(a.word, b.word), a.length-b.length)
		}))
	}
	f.Ratio = float64(len(f.Compress(&sample).Data)) / float64(len(sample.Data))
	return f
}

// samplePieces gives every byte the same chance. A piece starts where its string does, or a whole number of pieces later.
func samplePieces(values *Block) Block {
	sample, random := values.Shaped(), rand.New(rand.NewPCG(1, 1))
	for first, end := values.Offsets[0], values.Offsets[values.Len]; len(sample.Data) < fsstSample; {
		at := first + random.IntN(end-first)
		next, _ := slices.BinarySearch(values.Offsets, at+1)
		at -= (at - values.Offsets[next-1]) % fsstPiece
		sample.AppendValue(values.Data[at:min(at+fsstPiece, values.Offsets[next])])
	}
	return sample
}

// gains encodes the sample, and returns the bytes that each symbol in use covers and, if it joins, each two in a row.
func (f *FSST) gains(sample *Block, joins bool) map[symbol]int {
	var uses [allCodes]int
	pairUses := map[uint32]int{}
	for i := range sample.Len {
		previous := uint32(allCodes)
		for at, end := sample.Offsets[i], sample.Offsets[i+1]; at < end; {
			m := f.match(wordAt(sample.Data, at), end-at)
			// The first byte alone stays a candidate, so that a later table is not forced to escape it.
			single := uint32(f.singles[sample.Data[at]].code)
			if uses[m.code]++; m.length > 1 {
				uses[single]++
			}
			if joins && previous < allCodes && f.symbols[previous].length < 8 {
				if pairUses[previous*allCodes+uint32(m.code)]++; m.length > 1 {
					pairUses[previous*allCodes+single]++
				}
			}
			previous, at = uint32(m.code), at+int(m.length)
		}
	}
	const minUses, singleWeight = 4, 8
	gains := map[symbol]int{}
	for code, n := range uses {
		if s := f.symbols[code]; n > 0 && s.length == 1 {
			gains[s] += n * singleWeight
		} else if n >= minUses {
			gains[s] += n * s.length
		}
	}
	for pair, n := range pairUses {
		if s := f.symbols[pair/allCodes].join(f.symbols[pair%allCodes]); n >= minUses {
			gains[s] += n * s.length
		}
	}
	return gains
}

// adopt replaces the table with the first candidates that find room.
func (f *FSST) adopt(candidates []symbol) {
	f.count = 0
	clear(f.long[:])
	for b := range f.singles {
		f.singles[b] = fsstMatch{code: uint16(literalCodes + b), length: 1}
	}
	for _, s := range candidates {
		m, long := fsstMatch{code: uint16(f.count), length: uint16(s.length)}, &f.long[prefixHash(s.word)]
		switch {
		case f.count == fsstEscape, s.length > 2 && long.length > 0:
			continue
		case s.length > 2:
			*long = longSymbol{word: s.word, mask: s.mask(), fsstMatch: m}
		case s.length == 1:
			f.singles[s.word] = m
		}
		f.symbols[f.count], f.count = s, f.count+1
	}
	for at := 0; at < len(f.pairs); at += len(f.singles) {
		copy(f.pairs[at:], f.singles[:])
	}
	for code, s := range f.symbols[:f.count] {
		if s.length == 2 {
			f.pairs[s.word] = fsstMatch{code: uint16(code), length: 2}
		}
	}
}

// Compress is the inverse of ExpandFSST.
func (f *FSST) Compress(values *Block) Block {
	data, offsets := values.Data, make([]int, values.Len+1)
	codes := make([]byte, 0, int(float64(len(data))*(f.Ratio+0.05)))
	for i := range values.Len {
		for at, end := values.Offsets[i], values.Offsets[i+1]; at < end; {
			m := f.match(wordAt(data, at), end-at)
			if at += int(m.length); m.code >= literalCodes {
				codes = append(codes, fsstEscape)
			}
			codes = append(codes, byte(m.code))
		}
		offsets[i+1] = len(codes)
	}
	return Block{Len: values.Len, Data: codes, Offsets: offsets}
}

// Table returns the symbols as ExpandFSST takes them, at the fixed size that official readers demand.
func (f *FSST) Table() []byte {
	const isOn = 1 << 24
	table := binary.LittleEndian.AppendUint64(make([]byte, 0, fsstTableSize), fsstMagic<<32|isOn|uint64(f.count))
	for _, s := range f.symbols[:f.count] {
		table = binary.LittleEndian.AppendUint64(table, s.word)
	}
	for _, s := range f.symbols[:f.count] {
		table = append(table, byte(s.length))
	}
	return table[:fsstTableSize]
}
