package structural

import (
	"context"
	"slices"

	"lancegate/internal/columnar"
	"lancegate/internal/sqlerr"
	"lancegate/lancefmt/internal/codec"
	"lancegate/lancefmt/internal/page"
	"lancegate/lancefmt/internal/pb"
)

// constantPage holds one value, or none if every slot is NULL.
//
// A small value sits in the layout. A larger one takes the first buffer: a count of Arrow buffers,
// their sizes, and the buffers. Two more buffers hold the levels, if there are any.
type constantPage struct {
	// levels is nil if each row is one entry with the stop in uniform.
	levels   *indexedLeaf
	uniform  uint16
	value    []byte
	hasValue bool
}

func prepareConstant(ctx context.Context, column *page.Column, p *page.Page, nesting path, message *pb.PageLayout_Constant) (layout, error) {
	stopOf, err := nesting.stopsOf(message.GetLayers())
	if err != nil {
		return nil, err
	}
	buffers, err := column.Object.Read(ctx, p.Buffers...)
	if err != nil {
		return nil, err
	}
	c := &constantPage{value: message.GetInlineValue(), hasValue: message.InlineValue != nil}
	if len(buffers)%2 == 1 {
		if c.value, err = scalarIn(buffers[0]); err != nil {
			return nil, err
		}
		c.hasValue, buffers = true, buffers[1:]
	}
	if len(buffers) == 0 || len(buffers[0])+len(buffers[1]) == 0 {
		if nesting.lists() > 0 {
			return nil, sqlerr.Corrupt("a constant page of lists has no levels")
		}
		if !c.hasValue {
			c.uniform = nullStop(len(nesting) - 1)
		}
		return c, nil
	}
	if c.levels, err = constantLevels(nesting, message, buffers, stopOf); err != nil {
		return nil, err
	}
	if c.levels.rows() != p.Rows || !c.hasValue && slices.Contains(c.levels.stops, 0) {
		return nil, sqlerr.Corrupt("the levels of a constant page disagree with its rows")
	}
	return c, nil
}

func constantLevels(nesting path, message *pb.PageLayout_Constant, buffers [][]byte, stopOf []uint16) (*indexedLeaf, error) {
	levels := leaf{path: nesting}
	var err error
	if len(buffers[0]) > 0 {
		if levels.reps, err = decodeLevels(message.GetRep(), buffers[0], int(message.GetRepCount())); err != nil {
			return nil, err
		}
	}
	if len(buffers[1]) > 0 {
		defs, err := decodeLevels(message.GetDef(), buffers[1], int(message.GetDefCount()))
		if err != nil {
			return nil, err
		}
		if levels.stops, err = toStops(defs, stopOf); err != nil {
			return nil, err
		}
	}
	levels.entries = max(len(levels.reps), len(levels.stops))
	return levels.index()
}

// scalarIn returns the bytes of a one-element Arrow array: its only buffer, or what its offsets bound.
func scalarIn(data []byte) ([]byte, error) {
	cursor := codec.Cursor{Data: data}
	if cursor.Uint(4) == 1 {
		value := cursor.Take(cursor.Uint(4))
		return value, cursor.Err("a constant")
	}
	offsetsSize, bytesSize := cursor.Uint(4), cursor.Uint(4)
	offsets, bytes := cursor.Take(offsetsSize), cursor.Take(bytesSize)
	if len(offsets) == 8 || len(offsets) == 16 {
		if lo, hi := codec.Uint(offsets[:len(offsets)/2]), codec.Uint(offsets[len(offsets)/2:]); lo <= hi && hi <= uint64(len(bytes)) {
			return bytes[lo:hi], cursor.Err("a constant")
		}
	}
	return nil, sqlerr.Corrupt("the value of a constant page does not parse")
}

func (c *constantPage) read(_ context.Context, _ *page.Column, ranges []page.Range, out *leaf) error {
	slots := 0
	if c.levels == nil {
		slots = page.Count(ranges)
		var levels leaf
		if c.uniform != 0 {
			levels.stops = slices.Repeat([]uint16{c.uniform}, slots)
		}
		out.appendLevels(&levels, 0, slots)
	} else {
		for _, r := range ranges {
			from, to := c.levels.startOf(r.Start), c.levels.startOf(r.End)
			out.appendLevels(&c.levels.leaf, from.entry, to.entry)
			slots += to.value - from.value
		}
	}
	if slots*max(len(c.value), out.values.Width) > codec.MaxBytes {
		return columnar.ErrTooLarge()
	}
	if !c.hasValue {
		out.values.AppendBlank(slots)
		return nil
	}
	repeated := codec.Block{Len: slots, Width: len(c.value), Data: slices.Repeat(c.value, slots)}
	if out.values.Offsets != nil {
		repeated.Width, repeated.Offsets = 0, make([]int, slots+1)
		for i := range repeated.Offsets {
			repeated.Offsets[i] = i * len(c.value)
		}
	}
	return out.values.Append(&repeated, 0, slots)
}
