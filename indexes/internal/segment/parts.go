package segment

import (
	"context"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"lancegate/internal/columnar"
	"lancegate/internal/store"
	"lancegate/knn"
	"lancegate/lancefmt/file"
)

// slots are short cuts to what the cache holds of each part.
type slots struct {
	codes   []store.Slot[knn.List]
	keys    []store.Slot[Keys]
	columns map[*file.Field][]store.Slot[columnar.Source]
}

func (s *Segment) makeSlots() {
	s.codes, s.keys = make([]store.Slot[knn.List], s.Lists), make([]store.Slot[Keys], s.Parts())
	s.columns = map[*file.Field][]store.Slot[columnar.Source]{s.quantiser[0]: make([]store.Slot[columnar.Source], s.Parts())}
	for _, stored := range s.carried {
		s.columns[stored] = make([]store.Slot[columnar.Source], s.Parts())
	}
}

// Reader gets parts of a segment from the cache, and opens the file only on a miss.
// One goroutine may use it, and must close it.
type Reader struct {
	*Segment
	// Ahead may be nil.
	Ahead Lookahead
	file  *file.Reader
}

// Close releases the file, if it was opened.
func (r *Reader) Close() {
	if r.file != nil {
		r.file.Close()
	}
}

func (r *Reader) read(ctx context.Context, field *file.Field, part int) (_ arrow.Array, err error) {
	if r.adoption != nil {
		return r.adoption.read(ctx, field, r.Span(part))
	} else if r.Ahead != nil {
		if err := r.Ahead.Before(ctx, r.Segment, part); err != nil {
			return nil, err
		}
	}
	if r.file == nil {
		if r.file, err = r.table.OpenIndexFile(ctx, r.entry, AuxiliaryFile); err != nil {
			return nil, err
		}
	}
	return r.file.Read(ctx, field, []file.Range{r.stored(part)})
}

// Codes returns the codes of a list.
func (r *Reader) Codes(ctx context.Context, model *knn.Model, list int) (*knn.List, error) {
	if codes := r.codes[list].Peek(); codes != nil {
		return codes, nil
	}
	return r.codes[list].Cached(r.table.Cache, r.key("codes", list, 0), func() (*knn.List, int, error) {
		if r.adoption != nil {
			encoded, err := r.encode(ctx, model, list)
			if err != nil {
				return nil, 0, err
			}
			return encoded, encoded.Size(), nil
		}
		var buffers [4][]byte
		for i, field := range r.quantiser[1:] {
			values, err := r.read(ctx, field, list)
			if err != nil {
				return nil, 0, err
			}
			if codes, ok := values.(array.ListLike); ok {
				values = columnar.Items(codes)
			}
			buffers[i] = columnar.FixedBytes(values)
		}
		loaded := model.Load(knn.Codes{
			Packed: buffers[0], Add: columnar.View[float32](buffers[1]), Scale: columnar.View[float32](buffers[2]), Error: columnar.View[float32](buffers[3]),
		})
		return loaded, loaded.Size(), nil
	})
}

// Keys is the row ids and the vectors of a part.
type Keys struct {
	IDs     []uint64
	Vectors columnar.Vectors
	Column  *columnar.Source
}

// IDs returns the row ids of a part.
func (r *Reader) IDs(ctx context.Context, part int) ([]uint64, error) {
	ids, err := r.column(ctx, "ids", r.quantiser[0], part)
	if err != nil {
		return nil, err
	}
	return columnar.View[uint64](columnar.FixedBytes(ids.Array)), nil
}

// Keys returns a part's row ids with the values of the carried key field.
func (r *Reader) Keys(ctx context.Context, key *file.Field, part int) (*Keys, error) {
	if keys := r.keys[part].Peek(); keys != nil {
		return keys, nil
	}
	return r.keys[part].Cached(r.table.Cache, r.key("keys", part, key.ID), func() (*Keys, int, error) {
		ids, err := r.IDs(ctx, part)
		if err != nil {
			return nil, 0, err
		}
		column, err := r.read(ctx, r.carried[key.ID], part)
		if err != nil {
			return nil, 0, err
		}
		keys := &Keys{IDs: ids, Vectors: columnar.VectorsOf(column), Column: columnar.SourceOf(column)}
		return keys, 8*len(ids) + keys.Vectors.Size(), nil
	})
}

// Column returns a part's values of a carried field.
func (r *Reader) Column(ctx context.Context, field *file.Field, part int) (*columnar.Source, error) {
	return r.column(ctx, "carried", r.carried[field.ID], part)
}

func (r *Reader) column(ctx context.Context, kind string, stored *file.Field, part int) (*columnar.Source, error) {
	slot := &r.columns[stored][part]
	if values := slot.Peek(); values != nil {
		return values, nil
	}
	return slot.Cached(r.table.Cache, r.key(kind, part, stored.ID), func() (*columnar.Source, int, error) {
		values, err := r.read(ctx, stored, part)
		if err != nil {
			return nil, 0, err
		}
		return columnar.SourceOf(values), columnar.Size(values), nil
	})
}
