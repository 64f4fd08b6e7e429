package hudi

import (
	"context"
	"maps"
	"slices"
	"sync"

	"github.com/apache/arrow-go/v18/arrow"

	"lancegate/internal/columnar"
	"lancegate/internal/parallel"
	"lancegate/internal/pgtypes"
	"lancegate/internal/source/prune"
	"lancegate/internal/store"
	"lancegate/pushdown"
)

// scan is one request's view of the slices that may hold its rows. It implements pushdown.Storage.
// An address is the position of a split, and then that of a row in it.
type scan struct {
	*Source
	request *pushdown.Request
	// comparesTime is set if the filter would silently drop a row without a commit time.
	comparesTime bool
	// oldestAfter is the least commit time that a row written after the source's start can have.
	oldestAfter string
	ledger      *ledger
	slices      []*slice

	// bases has an entry, which may be nil, for each slice.
	bases  []*baseFile
	splits []*split
	// open holds the few slices around those being read, with their decoders and merged logs.
	lock sync.Mutex
	open map[int]*openSlice
}

type openSlice struct {
	read   chunkReader
	lock   sync.Mutex
	merged *merged
}

// Splits implements pushdown.Storage. It leaves out the row groups that cannot match.
func (x *scan) Splits(ctx context.Context, _ []int) ([]pushdown.Split, error) {
	x.bases = make([]*baseFile, len(x.slices))
	kept := make([][]int, len(x.slices))
	if err := parallel.For(ctx, len(x.slices), func(_, i int) (err error) {
		if each := x.slices[i]; each.base.name != "" {
			if x.bases[i], err = x.openBase(ctx, x.keyOf(each.Partition, each.base.name)); err == nil {
				kept[i] = x.chunksToRead(i)
			}
		}
		return err
	}); err != nil {
		return nil, x.explainCleaned(ctx, err)
	}
	var splits []pushdown.Split
	x.splits = nil
	for i, chunks := range kept {
		if x.slices[i].logs != nil {
			chunks = append(slices.Clip(chunks), logChunk)
		}
		for _, chunk := range chunks {
			s := &split{scan: x, place: len(splits), slice: i, chunk: chunk, isBaseWanted: kept[i] != nil}
			if splits, x.splits = append(splits, s), append(x.splits, s); chunk != logChunk {
				s.rows.Store(int64(x.bases[i].chunks[chunk].Rows))
			}
		}
	}
	return splits, x.count(ctx, kept)
}

func (x *scan) chunksToRead(i int) (kept []int) {
	base, mayPass := x.bases[i], false
	for at, chunk := range base.chunks {
		if at == 0 || chunk.Group != base.chunks[at-1].Group {
			mayPass = x.mayPassGroup(i, chunk.Group)
		}
		if mayPass {
			kept = append(kept, at)
		}
	}
	return kept
}

func (x *scan) bounds(i, group, column int) prune.Bounds {
	at, err := x.position(x.bases[i].fields, column, x.slices[i].base.instant)
	if at < 0 || err != nil || x.config.isOn(dropKey) && x.isPartitionField(x.fields[column].Name) {
		return prune.Bounds{}
	}
	return x.bases[i].bounds(group, at, x.typeOf(column))
}

func (x *scan) mayPassGroup(i, group int) bool {
	if x.request.Filter == nil && x.after == "" {
		return true
	}
	times := x.bounds(i, group, commitTimeColumn)
	if !times.NoNulls && (x.comparesTime || x.after != "") {
		times = prune.Bounds{} // so that the rows without a time are met, and reported
	}
	if times.Max == nil && (x.comparesTime || times.NoNulls) {
		times.Max = &pgtypes.Value{Text: x.slices[i].base.instant}
	}
	// A base file takes rows only from commits that completed before it did.
	if cursor, _ := x.timeline.CursorOf(x.slices[i].base.instant); x.after != "" && cursor <= x.after {
		return false
	} else if x.after != "" && times.Max != nil && times.Max.Text < x.oldestAfter {
		return false
	}
	return prune.MayPass(x.request.Filter, x.request.Env, func(column int) prune.Bounds {
		if column == commitTimeColumn {
			return times
		}
		return x.bounds(i, group, column)
	})
}

// count tells EXPLAIN ANALYZE what is read, which takes a listing of the whole table.
func (x *scan) count(ctx context.Context, kept [][]int) error {
	stats := x.request.Stats
	if stats == nil {
		return nil
	}
	total, read := len(x.uncommitted), 0
	for i, each := range x.slices {
		if kept[i] != nil || each.logs != nil {
			read += each.files()
		}
		if base := x.bases[i]; base != nil && len(base.chunks) > 0 {
			groups := len(slices.CompactFunc(slices.Clone(kept[i]), func(a, b int) bool { return base.chunks[a].Group == base.chunks[b].Group }))
			stats.RowGroupsRead.Add(int64(groups))
			stats.RowGroupsSkipped.Add(int64(base.chunks[len(base.chunks)-1].Group + 1 - groups))
		}
	}
	all, err := x.inventory(store.Observe(ctx, func(string, int64) {}))
	for i := 0; err == nil && i < len(all.slices); i++ {
		total += all.slices[i].files()
	}
	stats.FilesRead.Add(int64(read))
	stats.FilesSkipped.Add(int64(max(total-read, 0)))
	return store.Outage(err)
}

func (x *scan) opened(i int) *openSlice {
	x.lock.Lock()
	defer x.lock.Unlock()
	if x.open[i] == nil {
		maps.DeleteFunc(x.open, func(other int, _ *openSlice) bool { return max(other-i, i-other) > 2*parallel.Workers() })
		if x.open[i] = (&openSlice{}); x.bases[i] != nil {
			x.open[i].read = x.bases[i].newReader()
		}
	}
	return x.open[i]
}

// chunkOf returns a chunk of a slice's base file. With keep, what is read of it is cached.
func (x *scan) chunkOf(i, chunk int, keep bool) *stored {
	base, each, read, cache := x.bases[i], x.slices[i], x.opened(i).read, x.Cache
	if !keep {
		cache = nil
	}
	return &stored{
		key: base.identity.Key, partition: each.Partition, instant: each.base.instant, fields: base.fields, rows: base.chunks[chunk].Rows,
		read: func(ctx context.Context, field int) (arrow.Array, error) {
			return store.Cached(cache, store.CacheKey{Object: base.identity, Kind: "hudi chunk", Part: [3]int{chunk, field}}, func() (arrow.Array, int, error) {
				values, err := read(ctx, chunk, field)
				if err != nil {
					return nil, 0, err
				}
				return values, columnar.Size(values), nil
			})
		},
	}
}

// Fetch implements pushdown.Storage.
func (x *scan) Fetch(ctx context.Context, columns []int, addresses []uint64) (columnar.Batch, error) {
	types := make([]arrow.DataType, len(columns))
	for i, column := range columns {
		types[i] = x.fields[column].Type
	}
	return columnar.Fetch(types, addresses, func(place int) (columnar.Batch, error) { return x.splits[place].Read(ctx, columns, true) })
}
