package iceberg

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/iceberg-go"
	"github.com/zeebo/xxh3"

	"lancegate/internal/source/fileset"
	"lancegate/internal/source/parquet"
	"lancegate/internal/sqlerr"
	"lancegate/internal/store"
)

// The fields of a file of position deletes.
const pathID, positionID = 2147483546, 2147483545

// scope is the data files that some deletes apply to: one, those of a partition, or with neither all.
type scope struct{ path, partition string }

// group is the delete files of one kind with one scope.
type group struct {
	content     iceberg.ManifestEntryContent
	isVector    bool
	equalityIDs []int
	entries     []*entry
	// reach is the highest sequence number of a data file that they apply to.
	reach int64
	// digest differs for any two groups with different files.
	digest xxh3.Uint128
	// loading has the scans of many files wait for one reading of the group's keys.
	loading sync.Mutex
}

// deleteIndex is the delete files of a snapshot. It does not change once made.
type deleteIndex struct {
	*table
	groups map[scope][]*group
}

func (s *state) deletes(ctx context.Context, manifests []iceberg.ManifestFile) (*deleteIndex, error) {
	return store.Cached(s.Cache, s.keyOf("deletes", 0, 0), func() (_ *deleteIndex, size int, _ error) {
		held := make([][]*entry, len(manifests))
		if err := s.Each(ctx, len(manifests), func(i int) (err error) {
			if manifests[i].ManifestContent() != iceberg.ManifestContentData {
				held[i], err = s.entries(ctx, manifests[i])
			}
			return err
		}); err != nil {
			return nil, 0, err
		}
		index := &deleteIndex{table: s.table, groups: map[scope][]*group{}}
		for i, entries := range held {
			if len(entries) == 0 {
				continue
			}
			at := slices.IndexFunc(s.Specs, func(spec *iceberg.PartitionSpec) bool { return spec.ID() == int(manifests[i].PartitionSpecID()) })
			if at < 0 {
				return nil, 0, sqlerr.Corrupt("the table's metadata lacks partition spec %d", manifests[i].PartitionSpecID())
			}
			for _, e := range entries {
				if e.status == iceberg.EntryStatusDELETED {
					continue
				} else if err := index.add(e, s.Specs[at].IsUnpartitioned()); err != nil {
					return nil, 0, err
				}
				size += e.bytes()
			}
		}
		return index, size, nil
	})
}

// reach returns the highest sequence number of a data file that a delete file applies to. Only positions count within their own commit.
func (e *entry) reach() int64 {
	if e.content == iceberg.EntryContentEqDeletes {
		return e.sequence - 1
	}
	return e.sequence
}

func (d *deleteIndex) add(e *entry, isUnpartitioned bool) error {
	within, isVector, isEquality := scope{partition: e.partitionKey}, e.format == "PUFFIN", e.content == iceberg.EntryContentEqDeletes
	switch {
	case isVector && (isEquality || e.target == "" || e.extent.Size <= 0) || isEquality && len(e.equalityIDs) == 0:
		return sqlerr.Corrupt("the manifest does not say what file %q deletes", e.path)
	case isEquality && isUnpartitioned:
		within = scope{}
	case !isEquality && e.target != "":
		within = scope{path: e.target}
	}
	at := slices.IndexFunc(d.groups[within], func(g *group) bool {
		return g.content == e.content && g.isVector == isVector && slices.Equal(g.equalityIDs, e.equalityIDs)
	})
	if at < 0 {
		at, d.groups[within] = len(d.groups[within]), append(d.groups[within], &group{content: e.content, isVector: isVector, equalityIDs: e.equalityIDs, reach: -1})
	}
	g := d.groups[within][at]
	g.entries, g.reach = append(g.entries, e), max(g.reach, e.reach())
	g.digest = xxh3.Hash128(fmt.Append(nil, g.digest, d.UUID, e.path, e.extent, e.size, e.sequence, e.equalityIDs))
	return nil
}

// applyTo gives a file its deletes.
func (d *deleteIndex) applyTo(file *fileset.File, data *entry) {
	groups := slices.Concat(d.groups[scope{path: data.path}], d.groups[scope{partition: data.partitionKey}], d.groups[scope{}])
	groups = slices.DeleteFunc(groups, func(g *group) bool { return g.reach < data.sequence })
	if at := slices.IndexFunc(groups, func(g *group) bool { return g.isVector }); at >= 0 {
		// A vector includes all earlier position deletes of its file.
		file.Rows = max(file.Rows-groups[at].entries[0].rows, 0)
		groups = slices.DeleteFunc(groups, func(g *group) bool { return !g.isVector && g.content == iceberg.EntryContentPosDeletes })
	}
	if len(groups) == 0 {
		return
	}
	name := fmt.Sprint(data.sequence)
	for _, g := range groups {
		name += fmt.Sprintf(" %x", g.digest.Bytes())
	}
	file.Deletes = &fileset.Deletes{Name: name, Find: func(ctx context.Context, reader *fileset.Reader, mark func(row int64) error) (err error) {
		for i := 0; i < len(groups) && err == nil; i++ {
			if groups[i].content == iceberg.EntryContentEqDeletes {
				err = d.markEqual(ctx, groups[i], data, reader, mark)
			} else {
				err = d.markPositions(ctx, groups[i], data, mark)
			}
		}
		return err
	}}
}

func (t *table) markPositions(ctx context.Context, g *group, data *entry, mark func(row int64) error) error {
	for _, e := range g.entries {
		if paths := e.statsOf(pathID); e.reach() < data.sequence || paths.upper != nil && (data.path < string(paths.lower) || data.path > string(paths.upper)) {
			continue
		} else if g.isVector {
			key, err := t.resolve(e.path)
			if err != nil {
				return err
			} else if err := t.MarkStored(ctx, store.Identity{Key: key, Size: e.size}, e.extent, e.rows, mark); err != nil {
				return err
			}
			continue
		}
		byFile, err := t.positions(ctx, e)
		if err != nil {
			return err
		}
		for _, row := range byFile[data.path] {
			if err := mark(row); err != nil {
				return err
			}
		}
	}
	return nil
}

// openDeletes returns a reader of a Parquet file of deletes, which must have some columns.
func (t *table) openDeletes(ctx context.Context, e *entry, columns ...fileset.Column) (*fileset.Reader, error) {
	file, err := t.parquetFile(e)
	if err != nil {
		return nil, err
	}
	footer, err := t.Footer(ctx, file)
	if err != nil {
		return nil, err
	}
	reader := fileset.NewReader(footer, nil, nil)
	for _, column := range columns {
		if !reader.Has(&column) {
			return nil, sqlerr.Corrupt("delete file %q lacks column %q", file.Key, column.Name)
		}
	}
	return reader, nil
}

// positions returns the rows that a file deletes, by the path of their own.
func (t *table) positions(ctx context.Context, e *entry) (map[string][]int64, error) {
	paths, rows := fileset.ByName(parquet.Nullable("file_path", arrow.BinaryTypes.String)), fileset.ByName(parquet.Nullable("pos", arrow.PrimitiveTypes.Int64))
	paths.ID, rows.ID = pathID, positionID
	reader, err := t.openDeletes(ctx, e, paths, rows)
	if err != nil {
		return nil, err
	}
	return store.Cached(t.Cache, store.CacheKey{Object: reader.Identity, Kind: "iceberg positions"}, func() (map[string][]int64, int, error) {
		byFile := map[string][]int64{}
		for chunk := range reader.Chunks {
			files, err := reader.ReadColumn(ctx, chunk, &paths)
			if err != nil {
				return nil, 0, err
			}
			numbers, err := reader.ReadColumn(ctx, chunk, &rows)
			if err != nil {
				return nil, 0, err
			} else if files.NullN() > 0 || numbers.NullN() > 0 {
				return nil, 0, sqlerr.Corrupt("delete file %q holds a NULL", reader.Identity.Key)
			}
			collectPositions(byFile, files.(*array.String), numbers.(*array.Int64).Int64Values())
		}
		const bytesPerRow, bytesPerFile = 12, 256
		return byFile, bytesPerRow*reader.Rows + bytesPerFile*len(byFile), nil
	})
}

func collectPositions(byFile map[string][]int64, files *array.String, rows []int64) {
	for start, end := 0, 0; start < len(rows); start = end {
		for end < len(rows) && files.Value(end) == files.Value(start) {
			end++
		}
		path := strings.Clone(files.Value(start))
		byFile[path] = append(byFile[path], rows[start:end]...)
	}
}
