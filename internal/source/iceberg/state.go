package iceberg

import (
	"context"
	"fmt"
	"slices"
	"strconv"

	"github.com/apache/iceberg-go"

	"lancegate/internal/pgtypes"
	"lancegate/internal/source/fileset"
	"lancegate/internal/source/prune"
	"lancegate/internal/sqlerr"
	"lancegate/internal/store"
	"lancegate/internal/tabledef"
)

// state is a snapshot in the columns of one schema. It implements fileset.State.
type state struct {
	*table
	// snapshot is nil for a table that was never written to.
	snapshot *snapshot
	readAs   *iceberg.Schema
	columns  []fileset.Column
	// partitioners is by the id of the spec.
	partitioners map[int][]partitioner
	cacheKey     store.CacheKey
}

func (t *table) source(at *snapshot, schema *iceberg.Schema) (*fileset.Source, error) {
	key := store.CacheKey{Object: t.file, Kind: fmt.Sprintf("iceberg %q %q %t %d", t.Name, t.Folder, t.Metadata == "", schema.ID)}
	if at != nil {
		key.Part[0] = int(at.ID)
	}
	return store.Cached(t.Cache, key, func() (*fileset.Source, int, error) {
		s := &state{table: t, snapshot: at, readAs: schema, partitioners: map[int][]partitioner{}, cacheKey: key}
		table := fileset.Table{Place: t.Place, State: s, Format: tabledef.IcebergFormat, Metadata: t.file.Key, MetaFolder: metadataFolder, Totals: totalsOf(at)}
		if t.describe(&table, schema); at != t.current {
			table.Earlier = cursorOf(at)
		}
		s.columns = table.Columns
		for _, spec := range t.Specs {
			s.partitioners[spec.ID()] = partitioners(spec, s.columns)
		}
		// It keeps the metadata in memory, and is charged for that.
		const bytesPerColumn = 1024
		source, err := fileset.NewSource(table)
		return source, bytesPerColumn*len(s.columns) + int(t.file.Size), err
	})
}

func totalsOf(s *snapshot) *fileset.Totals {
	if s == nil {
		return &fileset.Totals{}
	}
	rows, noRows := strconv.ParseInt(s.says("total-records"), 10, 64)
	size, noSize := strconv.ParseInt(s.says("total-files-size"), 10, 64)
	deleted, _ := strconv.ParseInt(s.says("total-position-deletes"), 10, 64)
	if noRows != nil || noSize != nil {
		return nil
	}
	return &fileset.Totals{Rows: max(rows-deleted, 0), Bytes: max(size, 0)}
}

// keyOf names something that is made of the state.
func (s *state) keyOf(kind string, manifest, column int) store.CacheKey {
	key := s.cacheKey
	key.Kind, key.Part[1], key.Part[2] = key.Kind+" "+kind, manifest, column
	return key
}

// Files implements fileset.State. It reads only the manifests whose partitions may pass.
func (s *state) Files(ctx context.Context, filter fileset.Filter) (_ []*fileset.File, all int, _ error) {
	manifests, err := s.manifests(ctx, s.snapshot)
	if err != nil {
		return nil, 0, err
	}
	deletes, err := s.deletes(ctx, manifests)
	if err != nil {
		return nil, 0, err
	}
	kept, counts := make([][]*fileset.File, len(manifests)), make([]int, len(manifests))
	err = s.Each(ctx, len(manifests), func(i int) error {
		manifest := manifests[i]
		fields, isKnown := s.partitioners[int(manifest.PartitionSpecID())]
		switch {
		case manifest.ManifestContent() != iceberg.ManifestContentData:
			return nil
		case !isKnown:
			return sqlerr.Corrupt("the table's metadata lacks partition spec %d", manifest.PartitionSpecID())
		case !mayPass(filter, fields, manifest):
			counts[i] = max(int(manifest.AddedDataFiles()), 0) + max(int(manifest.ExistingDataFiles()), 0)
			return nil
		}
		held, err := s.inventory(ctx, i, manifest, deletes)
		if err == nil {
			kept[i], counts[i] = s.passing(filter, i, held, fields), len(held.files)
		}
		return err
	})
	for _, count := range counts {
		all += count
	}
	return slices.Concat(kept...), all, err
}

func mayPass(filter fileset.Filter, fields []partitioner, manifest iceberg.ManifestFile) bool {
	return filter.MayPass(nil, func(column int) (bounds prune.Bounds) {
		for _, p := range fields {
			if p.column == column {
				bounds = bounds.And(p.ofManifest(manifest.Partitions()), p.source.SeenAs())
			}
		}
		return bounds
	})
}

// inventory is the files that a manifest gives a state, and the entry of each.
type inventory struct {
	files   []*fileset.File
	entries []*entry
}

func (s *state) inventory(ctx context.Context, position int, manifest iceberg.ManifestFile, deletes *deleteIndex) (*inventory, error) {
	return store.Cached(s.Cache, s.keyOf("files", position, 0), func() (_ *inventory, size int, _ error) {
		entries, err := s.entries(ctx, manifest)
		if err != nil {
			return nil, 0, err
		}
		held := &inventory{entries: slices.DeleteFunc(slices.Clone(entries), func(e *entry) bool { return e.status == iceberg.EntryStatusDELETED })}
		held.files, err = s.filesOf(held.entries)
		for i, file := range held.files {
			deletes.applyTo(file, held.entries[i])
			size += held.entries[i].bytes()
		}
		return held, size, err
	})
}

// filesOf returns them without their deletes.
func (s *state) filesOf(entries []*entry) (_ []*fileset.File, err error) {
	files, constants := make([]*fileset.File, len(entries)), map[string]map[int]pgtypes.Value{}
	for i, e := range entries {
		if constants[e.partitionKey] == nil {
			if constants[e.partitionKey], err = constantsOf(s.partitioners[e.specID], e); err != nil {
				return nil, err
			}
		}
		files[i] = &fileset.File{Rows: e.rows, Constants: constants[e.partitionKey]}
		if files[i].Identity, err = s.parquetFile(e); err != nil {
			return nil, err
		}
	}
	return files, nil
}

func (s *state) passing(filter fileset.Filter, position int, held *inventory, fields []partitioner) (kept []*fileset.File) {
	if !filter.IsSet() {
		return held.files
	}
	bounds := make([][]prune.Bounds, len(s.columns))
	for _, column := range filter.Columns() {
		bounds[column], _ = store.Cached(s.Cache, s.keyOf("bounds", position, column), func() ([]prune.Bounds, int, error) {
			const bytesPerFile = 192
			c, all := &s.columns[column], make([]prune.Bounds, len(held.entries))
			for i, e := range held.entries {
				all[i] = e.statsOf(c.ID).bounds(c)
				for _, p := range fields {
					if p.column == column {
						all[i] = all[i].And(p.ofFile(e), c.SeenAs())
					}
				}
			}
			return all, bytesPerFile * len(all), nil
		})
	}
	for i, file := range held.files {
		if filter.MayPass(file.Constants, func(column int) prune.Bounds { return bounds[column][i] }) {
			kept = append(kept, file)
		}
	}
	return kept
}
