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
	"lancegate/internal/store"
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

	splits []pushdown.Split
	// recent holds the few files around those being read. The footers of the others are left to the cache.
	lock   sync.Mutex
	recent map[int]*reading
}

// reading is a file's decoders and its deleted rows, each once they are needed.
type reading struct {
	lock    sync.Mutex
	reader  *Reader
	deleted rowSet
}

// outline is what a scan keeps of a file's footer.
type outline struct {
	identity store.Identity
	// splits leaves out the row groups that cannot match.
	splits                   []*split
	rows, groups, groupsRead int
}

func (x *scan) Definition() *tabledef.Table { return x.source.definition }

func (x *scan) Splits(ctx context.Context, _ []int) ([]pushdown.Split, error) {
	outlines, err := x.outlines(ctx)
	if err != nil {
		return nil, x.source.explainCleaned(err)
	}
	var filesRead, groupsRead, groups int
	x.splits = nil
	for _, o := range outlines {
		for _, s := range o.splits {
			s.place, x.splits = len(x.splits), append(x.splits, s)
		}
		filesRead, groupsRead, groups = filesRead+min(o.groupsRead, 1), groupsRead+o.groupsRead, groups+o.groups
	}
	if stats := x.request.Stats; stats != nil {
		stats.FilesRead.Add(int64(filesRead))
		stats.FilesSkipped.Add(int64(max(x.all-filesRead, 0)))
		stats.RowGroupsRead.Add(int64(groupsRead))
		stats.RowGroupsSkipped.Add(int64(groups - groupsRead))
	}
	return x.splits, nil
}

// outlines opens the footers in growing rounds if a limit may be met by the first files.
func (x *scan) outlines(ctx context.Context) (outlines []*outline, _ error) {
	wanted, round := x.request.Limit, 1
	if x.filter.IsSet() || x.request.Nearest != nil || wanted == pushdown.NoLimit {
		wanted, round = pushdown.NoLimit, len(x.files)
	}
	for first := 0; first < len(x.files) && wanted > 0; first, round = len(outlines), 2*round {
		outlines = append(outlines, make([]*outline, min(round, len(x.files)-first))...)
		if err := x.source.Each(ctx, len(outlines)-first, func(i int) (err error) {
			outlines[first+i], err = x.outline(ctx, first+i)
			return err
		}); err != nil {
			return nil, err
		}
		for i := first; i < len(outlines); i++ {
			if x.files[i].Deletes == nil {
				wanted -= outlines[i].rows
			}
		}
	}
	return outlines, nil
}

func (x *scan) outline(ctx context.Context, file int) (*outline, error) {
	footer, err := x.source.Footer(ctx, x.files[file].Identity)
	if err != nil {
		return nil, err
	} else if x.source.NeedsIDs && !hasIDs(footer.Fields) {
		return nil, sqlerr.Unsupported("file %q has no field ids, which is not supported in a table without a name mapping", footer.Identity.Key)
	}
	o, mayPass := &outline{identity: footer.Identity, rows: footer.Rows}, false
	for at, chunk := range footer.Chunks {
		if at == 0 || chunk.Group != footer.Chunks[at-1].Group {
			if o.groups, mayPass = o.groups+1, x.mayPass(footer, file, chunk.Group); mayPass {
				o.groupsRead++
			}
		}
		if mayPass {
			o.splits = append(o.splits, &split{scan: x, Chunk: chunk, identity: &o.identity, file: file, chunk: at})
		}
	}
	return o, nil
}

func (x *scan) mayPass(footer *parquet.File, file, group int) bool {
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
		x.recent[file] = &reading{}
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
	parquet.Chunk
	identity           *store.Identity
	place, file, chunk int
}

func (s *split) Span() (first uint64, rows int) { return uint64(s.place) << 32, s.Rows }

// open returns the file's reader, and with withDeleted its deleted rows.
func (s *split) open(ctx context.Context, withDeleted bool) (_ *Reader, _ rowSet, err error) {
	r, file := s.reading(s.file), s.files[s.file]
	r.lock.Lock()
	defer r.lock.Unlock()
	if r.reader == nil {
		footer, err := parquet.OpenExactly(ctx, s.source.Lake, s.source.Cache, *s.identity)
		if err != nil {
			return nil, nil, err
		}
		r.reader = NewReader(footer, s.source.Columns, file.Constants)
	}
	if withDeleted && r.deleted == nil {
		r.deleted, err = file.Deletes.rows(ctx, r.reader, s.source.Cache)
	}
	return r.reader, r.deleted, err
}

func (s *split) Live(ctx context.Context) ([]int32, error) {
	if s.files[s.file].Deletes == nil {
		return nil, nil
	}
	_, deleted, err := s.open(ctx, true)
	if err != nil {
		return nil, s.source.explainCleaned(err)
	}
	return deleted.others(s.Chunk), nil
}

func (s *split) Read(ctx context.Context, columns []int, keep bool) (columnar.Batch, error) {
	batch, cache := columnar.Batch{Rows: s.Rows, Columns: make([]arrow.Array, len(columns))}, s.source.Cache
	if len(columns) == 0 {
		return batch, nil
	} else if !keep {
		cache = nil
	}
	reader, _, err := s.open(ctx, false)
	for i := 0; i < len(columns) && err == nil; i++ {
		batch.Columns[i], err = reader.read(ctx, s.chunk, columns[i], cache)
	}
	return batch, s.source.explainCleaned(err)
}
