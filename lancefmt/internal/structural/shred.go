package structural

import (
	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"lancegate/internal/columnar"
	"lancegate/lancefmt/internal/page"
	"lancegate/lancefmt/internal/schema"
)

// Options says what pages may hold.
type Options struct {
	// Since22 allows what version 2.2 added: large chunks, constants, runs of levels, and
	// dictionaries that are compressed or hold 64-bit values.
	Since22 bool
	// Plain forbids compression.
	Plain bool
}

// Encode returns the pages of each leaf of a top-level field, in schema order.
func Encode(field *schema.Field, values arrow.Array, options Options) ([][]page.Encoded, error) {
	var columns [][]page.Encoded
	var walk func(field *schema.Field, layers []arrow.Array, above path) error
	walk = func(field *schema.Field, layers []arrow.Array, above path) error {
		nesting, own := above.with(field.Kind == schema.List), layers[len(layers)-1]
		if field.Kind == schema.Leaf {
			entries, err := shred(field, layers, nesting)
			if err != nil {
				return err
			}
			pages, err := (&pageEncoder{field: field, Options: options}).encode(entries)
			columns = append(columns, pages)
			return err
		}
		for i, child := range field.Children {
			var inner arrow.Array
			if list, isList := own.(array.ListLike); isList {
				inner = list.ListValues()
			} else {
				inner = own.(*array.Struct).Field(i)
			}
			if err := walk(child, append(layers[:len(layers):len(layers)], inner), nesting); err != nil {
				return err
			}
		}
		return nil
	}
	return columns, walk(field, []arrow.Array{values}, nil)
}

// shredder walks the arrays along one path and writes down the levels.
type shredder struct {
	leaf
	layers []arrow.Array
	hidden uint16
	picks  []columnar.Pick
}

func shred(field *schema.Field, layers []arrow.Array, nesting path) (*indexedLeaf, error) {
	s := shredder{leaf: leaf{path: nesting}, layers: layers, hidden: nesting.hiddenUpTo()}
	values := layers[len(layers)-1]
	var err error
	if len(layers) == 1 && values.NullN() == 0 {
		s.entries = values.Len()
	} else {
		for row := range layers[0].Len() {
			s.visit(0, row, nesting.lists())
		}
		if nesting.lists() > 0 {
			if values, err = columnar.Gather(values.DataType(), []arrow.Array{values}, s.picks); err != nil {
				return nil, err
			}
		}
	}
	if s.values, err = page.FromArrow(field, values); err != nil {
		return nil, err
	}
	return s.index()
}

func (s *shredder) visit(layer, slot int, rep uint16) {
	values := s.layers[layer]
	switch {
	case values.IsNull(slot) || values.DataType().ID() == arrow.NULL:
		s.emit(rep, nullStop(layer), slot)
	case layer == len(s.path)-1:
		s.emit(rep, 0, slot)
	case !s.path[layer]:
		s.visit(layer+1, slot, rep)
	default:
		lo, hi := values.(array.ListLike).ValueOffsets(slot)
		if lo == hi {
			s.emit(rep, emptyStop(layer), slot)
		}
		for item := lo; item < hi; item++ {
			s.visit(layer+1, int(item), rep)
			rep = s.path[layer+1:].lists()
		}
	}
}

func (s *shredder) emit(rep, stop uint16, slot int) {
	s.entries++
	s.stops = append(s.stops, stop)
	if s.hidden == 0 {
		return
	}
	s.reps = append(s.reps, rep)
	if visible(stop, s.hidden) {
		s.picks = append(s.picks, columnar.Pick{Row: int32(slot)})
	}
}
