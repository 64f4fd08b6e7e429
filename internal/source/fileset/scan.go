package fileset

import (
	"context"
	"maps"
	"sync"

	"github.com/apache/arrow-go/v18/arrow"

	"lancegate/internal/columnar"
	"lancegate/internal/parallel"
	"lancegate/internal/pgtypes"
	"lancegate/internal/source/parquet"
	"lancegate/internal/source/prune"
	"lancegate/internal/sqlerr"
	"lancegate/internal/tabledef"
	"lancegate/pushdown"
)

// scan is one request's view of the files that may hold its rows. It implements pushdown.Storage.
// An address is the position of a split, and then that of a row in it.
type scan struct {
	source  *Source
	request *pushdown.Request
	filter  Filter
	files   []*File
	// all counts the files of the table.
	all int

	footers []*parquet.File
	splits  []pushdown.Split
	// recent holds the few files around those being read.
	lock   sync.Mutex
	recent map[int]*reading
}

// reading is a file with its decoders, and with its deleted rows once they are needed.
type reading struct {
	*Reader
	lock    sync.Mutex
	deleted rowSet
}

func (x *scan) Definition() *tabledef.Table { return x.source.definition }

// Splits leaves out the row groups that cannot match.
func (x *scan) Splits(ctx context.Context, _ []int) ([]pushdown.Split, error) {
	if err := x.openFooters(ctx); err != nil {
		return nil, x.source.explainCleaned(err)
	}
	var filesRead, groupsRead, groups int64
	x.splits = nil
	for i, footer := range x.footers {
		before, mayPass := len(x.splits), false
		for at, chunk := range footer.Chunks {
			if at == 0 || chunk.Group != footer.Chunks[at-1].Group {
				if groups, mayPass = groups+1, x.mayPass(i, chunk.Group); mayPass {
					groupsRead++
				}
			}
			if mayPass {
				x.splits = append(x.splits, &split{scan: x, place: len(x.splits), file: i, chunk: at})
			}
		}
		if len(x.splits) > before {
			filesRead++
		}
	}
	if stats := x.request.Stats; stats != nil {
		stats.FilesRead.Add(filesRead)
		stats.FilesSkipped.Add(max(int64(x.all)-filesRead, 0))
		stats.RowGroupsRead.Add(groupsRead)
		stats.RowGroupsSkipped.Add(groups - groupsRead)
	}
	return x.splits, nil
}

// openFooters goes in growing rounds if a limit may be met by the first files.
func (x *scan) openFooters(ctx context.Context) error {
	wanted, round := x.request.Limit, 1
	if x.filter.IsSet() || x.request.Nearest != nil || wanted == pushdown.NoLimit {
		wanted, round = pushdown.NoLimit, len(x.files)
	}
	for x.footers = nil; len(x.footers) < len(x.files) && wanted > 0; round *= 2 {
		files := x.files[len(x.footers):min(len(x.footers)+round, len(x.files))]
		footers := make([]*parquet.File, len(files))
		if err := x.source.Each(ctx, len(files), func(i int) (err error) {
			footers[i], err = x.source.Footer(ctx, files[i].Identity)
			if err == nil && x.source.NeedsIDs && !hasIDs(footers[i].Fields) {
				err = sqlerr.Unsupported("file %q has no field ids, which is not supported in a table without a name mapping", files[i].Key)
			}
			return err
		}); err != nil {
			return err
		}
		for i, footer := range footers {
			if x.footers = append(x.footers, footer); files[i].Deletes == nil {
				wanted -= footer.Rows
			}
		}
	}
	return nil
}

func (x *scan) mayPass(file, group int) bool {
	footer := x.footers[file]
	return x.filter.MayPass(x.files[file].Constants, func(i int) prune.Bounds {
		column := &x.source.Columns[i]
		switch at := column.position(footer.Fields); {
		case at >= 0:
			return footer.Bounds(group, at, column.SeenAs())
		case column.Default != nil:
			return prune.Exactly(*column.Default)
		case column.Undefaulted == nil:
			return prune.Exactly(pgtypes.Null)
		}
		return prune.Bounds{}
	})
}

func (x *scan) reading(file int) *reading {
	x.lock.Lock()
	defer x.lock.Unlock()
	if x.recent[file] == nil {
		maps.DeleteFunc(x.recent, func(other int, _ *reading) bool { return max(other-file, file-other) > 2*parallel.Workers() })
		x.recent[file] = &reading{Reader: NewReader(x.footers[file], x.source.Columns, x.files[file].Constants)}
	}
	return x.recent[file]
}

func (x *scan) Fetch(ctx context.Context, columns []int, addresses []uint64) (columnar.Batch, error) {
	types := make([]arrow.DataType, len(columns))
	for i, column := range columns {
		types[i] = x.source.Columns[column].Type
	}
	return columnar.Fetch(types, addresses, func(place int) (columnar.Batch, error) { return x.splits[place].Read(ctx, columns, true) })
}

// split is a chunk of a file. It implements pushdown.Split.
type split struct {
	*scan
	place, file, chunk int
}

func (s *split) Span() (first uint64, rows int) {
	return uint64(s.place) << 32, s.footers[s.file].Chunks[s.chunk].Rows
}

func (s *split) Live(ctx context.Context) (_ []int32, err error) {
	deletes := s.files[s.file].Deletes
	if deletes == nil {
		return nil, nil
	}
	r := s.reading(s.file)
	r.lock.Lock()
	defer r.lock.Unlock()
	if r.deleted == nil {
		if r.deleted, err = deletes.rows(ctx, r.Reader, s.source.Cache); err != nil {
			return nil, s.source.explainCleaned(err)
		}
	}
	return r.deleted.others(r.Chunks[s.chunk]), nil
}

func (s *split) Read(ctx context.Context, columns []int, keep bool) (batch columnar.Batch, err error) {
	r, cache := s.reading(s.file), s.source.Cache
	if !keep {
		cache = nil
	}
	batch = columnar.Batch{Rows: r.Chunks[s.chunk].Rows, Columns: make([]arrow.Array, len(columns))}
	for i := 0; i < len(columns) && err == nil; i++ {
		batch.Columns[i], err = r.read(ctx, s.chunk, columns[i], cache)
	}
	return batch, s.source.explainCleaned(err)
}
