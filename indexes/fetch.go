package indexes

import (
	"context"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"lancegate/indexes/internal/segment"
	"lancegate/internal/columnar"
	"lancegate/knn"
	"lancegate/lancefmt/file"
)

// Fetch returns fields of some hits. Carried fields of indexed hits come from the index, unless they are
// in fromTable; only the rest is read from the table.
func (x *Index) Fetch(ctx context.Context, fields, fromTable []*file.Field, hits []knn.Hit) (columnar.Batch, error) {
	batch := columnar.Batch{Columns: make([]arrow.Array, len(fields), len(fields)+1), Rows: len(hits)}
	origins := x.originsOf(hits)
	defer origins.close()
	if x.isRemote && !x.isAdopted {
		origins.ahead = slices.DeleteFunc(slices.Clone(fields), func(f *file.Field) bool { return slices.Contains(fromTable, f) || !x.Carries(f) })
	}
	var (
		uncarried []*file.Field
		positions []int
	)
	for i, field := range fields {
		if slices.Contains(fromTable, field) || !x.Carries(field) {
			uncarried, positions = append(uncarried, field), append(positions, i)
			continue
		}
		var err error
		if batch.Columns[i], err = origins.gather(ctx, field); err != nil {
			return batch, err
		}
	}
	if uncarried == nil {
		return batch, nil
	}
	taken, err := x.snapshot.Take(ctx, uncarried, knn.Rows(hits))
	for i, column := range taken.Columns {
		batch.Columns[positions[i]] = column
	}
	return batch, err
}

// origins says where the carried values of some hits are: in parts of segments, or in the table,
// which counts as the source after the last part.
type origins struct {
	index     *Index
	readers   []segment.Reader
	parts     []partRef
	unindexed []uint64
	picks     []columnar.Pick
	// ahead holds the fields to prefetch once one is missed.
	ahead []*file.Field
}

type partRef struct {
	segment, part int
}

func (x *Index) originsOf(hits []knn.Hit) *origins {
	o := &origins{index: x, readers: make([]segment.Reader, len(x.segments)), picks: make([]columnar.Pick, len(hits))}
	o.parts = make([]partRef, 0, len(hits))
	for i, c := range x.segments {
		o.readers[i].Segment, o.readers[i].Ahead = c.Segment, o
	}
	sourceOf := map[partRef]int32{}
	for i, hit := range hits {
		if hit.Ref == 0 {
			continue
		}
		at, row := int(hit.Ref>>refRowBits)-1, int(hit.Ref&(1<<refRowBits-1))
		ref := partRef{segment: at, part: x.segments[at].PartOf(row)}
		source, known := sourceOf[ref]
		if !known {
			source = int32(len(o.parts))
			sourceOf[ref], o.parts = source, append(o.parts, ref)
		}
		o.picks[i] = columnar.Pick{Source: source, Row: int32(row - x.segments[at].Span(ref.part).Start)}
	}
	for i, hit := range hits {
		if hit.Ref == 0 {
			o.picks[i] = columnar.Pick{Source: int32(len(o.parts)), Row: int32(len(o.unindexed))}
			o.unindexed = append(o.unindexed, hit.Row)
		}
	}
	return o
}

func (o *origins) gather(ctx context.Context, field *file.Field) (arrow.Array, error) {
	sources := make([]*columnar.Source, len(o.parts), len(o.parts)+1)
	for i, ref := range o.parts {
		var err error
		if sources[i], err = o.index.carriedColumn(ctx, &o.readers[ref.segment], field, ref.part); err != nil {
			return nil, failure(o.index.Name, err)
		}
	}
	if o.unindexed != nil {
		taken, err := o.index.snapshot.Take(ctx, []*file.Field{field}, o.unindexed)
		if err != nil {
			return nil, err
		}
		sources = append(sources, columnar.SourceOf(taken.Columns[0]))
	}
	return columnar.GatherFrom(field.Type, sources, o.picks)
}

func (o *origins) close() {
	for i := range o.readers {
		o.readers[i].Close()
	}
}
