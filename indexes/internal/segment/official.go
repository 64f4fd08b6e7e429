package segment

import (
	"context"
	"math"
	"math/rand/v2"
	"slices"
	"sync/atomic"

	"github.com/apache/arrow-go/v18/arrow"

	"lancegate/internal/columnar"
	"lancegate/internal/store"
	"lancegate/knn"
	"lancegate/lancefmt/file"
	"lancegate/lancefmt/table"
)

// Official is a segment that official Lance built. Whatever its quantiser and graph, only its centroids
// and the row ids of its lists are used: its codes have no error bounds, or none for all kinds, so they
// could not say which rows a search may pass over.
type Official struct {
	Metric knn.Metric
	// Lists holds the rows of each list in auxiliary.idx.
	Lists []file.Range

	table  table.Table
	entry  *table.Index
	curves atomic.Pointer[[]Curve]
}

// OpenOfficial reads the metadata of a segment of any IVF kind.
func OpenOfficial(ctx context.Context, t table.Table, entry *table.Index) (*Official, error) {
	return store.Cached(t.Cache, store.CacheKey{Object: store.Identity{Key: entry.Folder}, Kind: "official"}, func() (*Official, int, error) {
		reader, err := t.OpenIndexFile(ctx, entry, AuxiliaryFile)
		if err != nil {
			return nil, 0, err
		}
		defer reader.Close()
		lists, err := readLists(ctx, reader)
		if err != nil {
			return nil, 0, err
		}
		o, end := &Official{Metric: metricOf(reader), table: t, entry: entry}, 0
		for _, rows := range lists.GetLengths() {
			o.Lists, end = append(o.Lists, file.Range{Start: end, End: end + int(rows)}), end+int(rows)
		}
		if o.Lists == nil || end > reader.Rows() {
			return nil, 0, damaged("its lists hold more rows than it has")
		}
		return o, 16 * len(o.Lists), nil
	})
}

// IDs reads the row ids of all lists, which the caller then owns.
func (o *Official) IDs(ctx context.Context) ([]uint64, error) {
	const idsPerRead = 1 << 22
	reader, err := o.table.OpenIndexFile(ctx, o.entry, AuxiliaryFile)
	if err != nil {
		return nil, err
	}
	defer reader.Close()
	at := slices.IndexFunc(reader.Fields(), func(f *file.Field) bool { return f.Name == quantiserColumns[0] && f.Logical == "uint64" })
	if at < 0 {
		return nil, damaged("it lacks column %s", quantiserColumns[0])
	}
	var ids []uint64
	for rows := o.Lists[len(o.Lists)-1].End; len(ids) < rows; {
		values, err := reader.Read(ctx, reader.Fields()[at], []file.Range{{Start: len(ids), End: min(len(ids)+idsPerRead, rows)}})
		if err != nil {
			return nil, err
		}
		ids = append(ids, columnar.View[uint64](columnar.FixedBytes(values))...)
	}
	return ids, nil
}

// Placement is the rows of a table that an official segment serves, list by list.
type Placement struct {
	// Name tells it from any that has other rows or other vectors.
	Name string
	// Addresses ascend within a list. After the last list come the rows that are in none.
	Addresses []uint64
	ListRows  []uint32
}

// adoption stands in for auxiliary.idx: ids are addresses, vectors come from the table, and codes are made of those.
type adoption struct {
	*Official
	snapshot  *table.Snapshot
	key       *file.Field
	addresses []uint64
}

// Adopt returns a segment that is searched like one of ours, and carries only the key.
func (o *Official) Adopt(snapshot *table.Snapshot, key *file.Field, dimension int, placement *Placement) (*Segment, error) {
	s := &Segment{
		Facts: Facts{Rows: len(placement.Addresses), Irregular: len(placement.Addresses)}, Metric: o.Metric,
		table: o.table, entry: o.entry, name: placement.Name, signs: knn.RandomSigns(dimension, rand.New(rand.NewPCG(1, 2))),
		quantiser: []*file.Field{{ID: -1}}, carried: map[int32]*file.Field{key.ID: key},
		adoption: &adoption{Official: o, snapshot: snapshot, key: key, addresses: placement.Addresses},
	}
	for _, rows := range placement.ListRows {
		s.Irregular -= int(rows)
	}
	return s, s.divide(placement.ListRows)
}

// IsOurs is false for a segment from Adopt.
func (s *Segment) IsOurs() bool { return s.adoption == nil }

// RecallCurves returns what the build measured, or for an adopted segment what Calibrate did.
func (s *Segment) RecallCurves() []Curve {
	if s.adoption == nil {
		return s.Curves
	} else if curves := s.adoption.curves.Load(); curves != nil {
		return *curves
	}
	return nil
}

// Calibrate gives an adopted segment its curves, unless it has them from any snapshot.
func (s *Segment) Calibrate(measure func(addresses []uint64) ([]Curve, error)) error {
	if s.adoption == nil || s.adoption.curves.Load() != nil {
		return nil
	}
	curves, err := measure(s.adoption.addresses[:s.starts[s.Lists]])
	if err == nil {
		s.adoption.curves.Store(&curves)
	}
	return err
}

func (a *adoption) read(ctx context.Context, field *file.Field, rows file.Range) (arrow.Array, error) {
	addresses := a.addresses[rows.Start:rows.End]
	if field != a.key {
		return columnar.Make(arrow.PrimitiveTypes.Uint64, columnar.Validity{Len: len(addresses)}, [][]byte{columnar.Bytes(addresses)}), nil
	}
	taken, err := a.snapshot.Take(ctx, []*file.Field{field}, addresses)
	return taken.Columns[0], err
}

// encode makes the codes of an adopted list. A vector that has no code gets a bound that rules nothing out.
func (r *Reader) encode(ctx context.Context, model *knn.Model, list int) (*knn.List, error) {
	keys, err := r.Keys(ctx, r.adoption.key, list)
	if err != nil {
		return nil, err
	}
	var odd []int
	vectors, standIn := make([][]float32, len(keys.IDs)), slices.Repeat([]float32{1}, int(r.adoption.key.Type.(*arrow.FixedSizeListType).Len()))
	for row := range vectors {
		if vectors[row] = keys.Vectors.At(row); vectors[row] == nil || r.Metric.Classify(vectors[row]) != knn.Regular {
			vectors[row], odd = standIn, append(odd, row)
		}
	}
	codes := model.Encode(list, vectors)
	for _, row := range odd {
		codes.Add[row] = float32(math.NaN())
	}
	return model.Load(codes), nil
}
