package segment

import (
	"context"
	"encoding/json"
	"slices"
	"sort"
	"strconv"
	"strings"
	"sync/atomic"

	"github.com/apache/arrow-go/v18/arrow"
	"google.golang.org/protobuf/proto"

	"lancegate/indexes/internal/indexpb"
	"lancegate/internal/columnar"
	"lancegate/internal/store"
	"lancegate/knn"
	"lancegate/lancefmt/file"
	"lancegate/lancefmt/table"
)

// tailPartRows divides the rows after the last list, which may be many.
const tailPartRows = 1024

// Segment is an opened segment. It never changes and may be shared.
//
// Its rows are read and cached in parts: first the lists, then parts of irregular rows up to
// FirstDistant, and then parts of rows whose distance is NaN or NULL.
type Segment struct {
	Facts
	Metric       knn.Metric
	Lists        int
	FirstDistant int
	// Bound holds the ids of the table's fields that it stores, in their order.
	Bound []int32

	table table.Table
	entry *table.Index
	// name is the identity of the parts in the cache.
	name      string
	signs     []byte
	starts    []int
	quantiser []*file.Field
	// carried maps a table's field id to the column of auxiliary.idx that holds it.
	carried map[int32]*file.Field
	// adoption is nil for a segment of ours.
	adoption   *adoption
	isPrepared *atomic.Bool
	// cut is nil unless the segment comes from Slice.
	cut *cut
	slots
}

// Open returns nil for a segment without our Facts, of which we cannot tell which rows it left out.
func Open(ctx context.Context, t table.Table, entry *table.Index) (*Segment, error) {
	// A segment's folder is named by a UUID and never rewritten, so it is an identity by itself.
	return store.Cached(t.Cache, store.CacheKey{Object: store.Identity{Key: entry.Folder}, Kind: "segment"}, func() (*Segment, int, error) {
		reader, err := t.OpenIndexFile(ctx, entry, AuxiliaryFile)
		if err != nil {
			return nil, 0, err
		}
		defer reader.Close()
		s := &Segment{table: t, entry: entry, name: entry.Folder, isPrepared: new(atomic.Bool)}
		if json.Unmarshal([]byte(reader.Metadata(ownKey)), &s.Facts) != nil || s.Format != formatVersion || s.Rows != reader.Rows() {
			return nil, 0, nil
		}
		if err := s.describe(reader); err != nil {
			return nil, 0, err
		}
		lists, err := readLists(ctx, reader)
		if err != nil {
			return nil, 0, err
		}
		return s, 8*(4+len(s.carried))*len(lists.GetLengths()) + 2*len(reader.Metadata(ownKey)), s.divide(lists.GetLengths())
	})
}

func (s *Segment) describe(reader *file.Reader) error {
	var (
		wrapped   []string
		quantiser storage
	)
	if json.Unmarshal([]byte(reader.Metadata(storageKey)), &wrapped) != nil || len(wrapped) != 1 ||
		json.Unmarshal([]byte(wrapped[0]), &quantiser) != nil || quantiser.CodeBits < 8 || len(quantiser.Signs)*2 != quantiser.CodeBits {
		return damaged("the description of its codes does not parse")
	}
	for _, b := range quantiser.Signs {
		s.signs = append(s.signs, byte(b))
	}
	for i, t := range quantiserTypes(quantiser.CodeBits / 8) {
		at := slices.IndexFunc(reader.Fields(), func(f *file.Field) bool { return f.Name == quantiserColumns[i] })
		if at < 0 || !arrow.TypeEqual(reader.Fields()[at].Type, t) {
			return damaged("it lacks column %s", quantiserColumns[i])
		}
		s.quantiser = append(s.quantiser, reader.Fields()[at])
	}
	s.Metric = metricOf(reader)
	carried := slices.DeleteFunc(slices.Clone(reader.Fields()), func(f *file.Field) bool { return slices.Contains(ReservedColumns, f.Name) })
	ids := strings.Split(reader.Metadata(coveringKey), ",")
	if len(ids) != len(carried) {
		return damaged("it binds %d field ids to %d carried columns", len(ids), len(carried))
	}
	s.carried = map[int32]*file.Field{}
	for i, text := range ids {
		id, err := strconv.ParseInt(text, 10, 32)
		if err != nil {
			return damaged("%q is not a field id", text)
		}
		s.carried[int32(id)], s.Bound = carried[i], append(s.Bound, int32(id))
	}
	return nil
}

func metricOf(reader *file.Reader) knn.Metric {
	for metric, name := range metricNames {
		if name == reader.Metadata(distanceKey) {
			return metric
		}
	}
	return knn.L1 // which no search asks of an index
}

func readLists(ctx context.Context, reader *file.Reader) (*indexpb.InvertedFile, error) {
	buffer, _ := strconv.Atoi(reader.Metadata(ivfKey))
	data, err := reader.Buffer(ctx, buffer)
	if err != nil {
		return nil, err
	}
	lists := &indexpb.InvertedFile{}
	if proto.Unmarshal(data, lists) != nil || buffer == 0 {
		return nil, damaged("its table of lists does not parse")
	}
	return lists, nil
}

func (s *Segment) divide(lengths []uint32) error {
	s.Lists, s.starts = len(lengths), []int{0}
	for _, rows := range lengths {
		s.starts = append(s.starts, s.starts[len(s.starts)-1]+int(rows))
	}
	if s.Irregular < 0 || s.Irregular > s.Rows-s.starts[s.Lists] || s.Lists == 0 {
		return damaged("its lists hold more rows than it has")
	}
	divideUpTo := func(end int) {
		for start := s.starts[len(s.starts)-1]; start < end; {
			start = min(start+tailPartRows, end)
			s.starts = append(s.starts, start)
		}
	}
	divideUpTo(s.starts[s.Lists] + s.Irregular)
	s.FirstDistant = s.Parts()
	divideUpTo(s.Rows)
	s.makeSlots()
	return nil
}

// Parts returns the number of parts.
func (s *Segment) Parts() int { return len(s.starts) - 1 }

// Span returns the rows of a part.
func (s *Segment) Span(part int) file.Range {
	return file.Range{Start: s.starts[part], End: s.starts[part+1]}
}

// Size returns the number of rows in a part.
func (s *Segment) Size(part int) int { return s.starts[part+1] - s.starts[part] }

// PartOf returns the part that holds a row.
func (s *Segment) PartOf(row int) int { return sort.SearchInts(s.starts, row+1) - 1 }

// Carries reports whether the segment holds the values of a table's field, under whatever name.
func (s *Segment) Carries(field *file.Field) bool {
	stored := s.carried[field.ID]
	return stored != nil && stored.Unreadable == nil && field.Unreadable == nil &&
		stored.Logical == field.Logical && (len(field.Children) == 0 || arrow.TypeEqual(stored.Type, field.Type))
}

func (s *Segment) key(kind string, part int, field int32) store.CacheKey {
	return store.CacheKey{Object: store.Identity{Key: s.name}, Kind: kind, Part: [3]int{part, int(field)}}
}

// Model returns the centroids and the rotation, for vectors of a dimension. Only a search needs them.
func (s *Segment) Model(ctx context.Context, dimension int) (*knn.Model, error) {
	key := store.CacheKey{Object: store.Identity{Key: s.entry.Folder}, Kind: "model", Part: s.cut.modelPart(dimension)}
	return store.Cached(s.table.Cache, key, func() (*knn.Model, int, error) {
		if err := s.prefetchCentroids(ctx); err != nil {
			return nil, 0, err
		}
		reader, err := s.table.OpenIndexFile(ctx, s.entry, IndexFile)
		if err != nil {
			return nil, 0, err
		}
		defer reader.Close()
		lists, err := readLists(ctx, reader)
		if err != nil {
			return nil, 0, err
		}
		centroids := columnar.View[float32](lists.GetCentroids().GetData())
		if lists.GetCentroids().GetElement() == tensorFloat16 {
			centroids = nil
			for _, bits := range columnar.View[uint16](lists.GetCentroids().GetData()) {
				centroids = append(centroids, columnar.HalfToFloat(bits))
			}
		}
		if centroids = s.cut.ofLists(centroids, dimension); len(centroids) != s.Lists*dimension {
			return nil, 0, damaged("it has another number of centroids than of lists")
		}
		var spreads []byte
		if buffer, _ := strconv.Atoi(reader.Metadata(spreadsKey)); buffer > 0 {
			if spreads, err = reader.Buffer(ctx, buffer); err != nil {
				return nil, 0, err
			}
		}
		model, err := knn.NewModel(s.Metric, dimension, centroids, s.cut.ofLists(columnar.View[float32](spreads), 1), s.signs)
		if err != nil {
			return nil, 0, damaged("%v", err)
		}
		return model, 5 * len(centroids), nil
	})
}
