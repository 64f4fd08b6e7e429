package flat

import (
	"context"
	"errors"
	"math"

	"github.com/apache/arrow-go/v18/arrow"

	"lancegate/internal/columnar"
)

// stepRows keeps the levels and indices of a step in the processor's cache.
const stepRows = 2048

var errNoEntry = errors.New("a value is not in the dictionary")

// Read returns the next rows as an array of a type with the column's width. It may lie in the arena, which may be nil.
func (d *Decoder) Read(ctx context.Context, rows int, kind arrow.DataType, arena *columnar.Arena) (arrow.Array, error) {
	var (
		buffers  [][]byte
		err      error
		validity = columnar.Validity{Len: rows}
	)
	switch d.column.Width {
	case 4:
		buffers, err = readNumbers[uint32](ctx, d, &validity, arena)
	case 8:
		buffers, err = readNumbers[uint64](ctx, d, &validity, arena)
	default:
		buffers, err = d.readStrings(ctx, &validity, arena)
	}
	if err != nil {
		return nil, err
	}
	return columnar.Make(kind, validity, buffers), nil
}

// step is some rows of one page.
type step struct {
	rows, present int
	// presence is nil if no row is NULL, and picked is nil if the values are plain.
	presence, picked []uint32
}

func (d *Decoder) nextStep(ctx context.Context, done int, validity *columnar.Validity) (s step, _ error) {
	if err := d.nextPage(ctx); err != nil {
		return s, err
	}
	s.rows = min(validity.Len-done, d.left, stepRows)
	if d.left, s.present = d.left-s.rows, s.rows; d.column.IsOptional && !d.levels.skipOnes(s.rows) {
		s.presence = d.presence[:s.rows]
		if err := d.levels.read(s.presence); err != nil {
			return s, err
		}
		for row, level := range s.presence {
			if level > 1 {
				return s, errors.New("a level is out of range")
			} else if level == 0 {
				validity.SetNull(done + row)
				s.present--
			}
		}
	}
	if !d.isIndexed {
		return s, nil
	}
	s.picked = d.picked[:s.present]
	return s, d.indices.read(s.picked)
}

func readNumbers[T uint32 | uint64](ctx context.Context, d *Decoder, validity *columnar.Validity, arena *columnar.Arena) ([][]byte, error) {
	all := columnar.Alloc[T](arena, validity.Len)
	for done := 0; done < len(all); {
		s, err := d.nextStep(ctx, done, validity)
		if err != nil {
			return nil, err
		}
		values := all[done : done+s.rows]
		if size := s.present * d.column.Width; s.picked != nil {
			dictionary := columnar.View[T](d.dictionary[:max(d.entries, 0)*d.column.Width])
			for i, entry := range s.picked {
				if int(entry) >= len(dictionary) {
					return nil, errNoEntry
				}
				values[i] = dictionary[entry]
			}
		} else if size > len(d.plain) {
			return nil, errShort
		} else {
			d.plain = d.plain[copy(columnar.Bytes(values), d.plain[:size]):]
		}
		spread(values, s, func(int) T { return 0 })
		done += s.rows
	}
	return [][]byte{columnar.Bytes(all)}, nil
}

// spread moves a step's values, which lie together at the start, back to their rows. A NULL gets what blank makes of the count of values before it.
func spread[T any](values []T, s step, blank func(before int) T) {
	for row, before := s.rows-1, s.present; before <= row; row-- {
		if s.presence[row] == 0 {
			values[row] = blank(before)
		} else {
			before--
			values[row] = values[before]
		}
	}
}

func (d *Decoder) readStrings(ctx context.Context, validity *columnar.Validity, arena *columnar.Arena) ([][]byte, error) {
	offsets, data := columnar.Alloc[int32](arena, validity.Len+1), []byte{}
	offsets[0] = 0
	for done := 0; done < validity.Len; {
		s, err := d.nextStep(ctx, done, validity)
		if err != nil {
			return nil, err
		}
		size, err := d.measure(s)
		if err != nil {
			return nil, err
		} else if len(data)+size > math.MaxInt32 {
			return nil, columnar.ErrTooLarge()
		} else if size > cap(data)-len(data) {
			const maxGuess = 32 << 20
			data = columnar.Grow(arena, data, max(size, min(size*(validity.Len-done)/s.rows, maxGuess)))
		}
		data = d.appendStrings(data, offsets[done+1:][:s.present], s.picked)
		spread(offsets[done+1:], s, func(before int) int32 { return offsets[done+before] })
		done += s.rows
	}
	return [][]byte{columnar.Bytes(offsets), data}, nil
}

// measure returns the size of a step's strings, and checks that they are all there.
func (d *Decoder) measure(s step) (size int, err error) {
	if s.picked == nil {
		rest := d.plain
		for i := 0; i < s.present && err == nil; i++ {
			_, rest, err = cutPrefixed(rest)
		}
		return len(d.plain) - len(rest) - lengthBytes*s.present, err
	}
	for _, entry := range s.picked {
		if int(entry) >= d.entries {
			return 0, errNoEntry
		}
		size += int(d.starts[entry+1]-d.starts[entry]) - lengthBytes
	}
	return size, nil
}

// appendStrings takes strings that were measured, and notes where each ends.
func (d *Decoder) appendStrings(data []byte, ends []int32, picked []uint32) []byte {
	plain, dictionary, starts := d.plain, d.dictionary, d.starts
	for i := range ends {
		var value []byte
		if picked == nil {
			value, plain, _ = cutPrefixed(plain)
		} else {
			value = dictionary[starts[picked[i]]+lengthBytes : starts[picked[i]+1]]
		}
		data = append(data, value...)
		ends[i] = int32(len(data))
	}
	d.plain = plain
	return data
}
