package iceberg

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/apache/iceberg-go"

	"lancegate/internal/source/fileset"
	"lancegate/internal/sqlerr"
	"lancegate/internal/store"
)

// table is one metadata file of a table.
type table struct {
	Location
	*metadata
	file store.Identity
}

// resolve returns the key of a path in the metadata. What lay inside the table's location when that was
// written is looked for inside its folder, so a table that was moved, copied or branched reads its own files.
func (t *table) resolve(location string) (string, error) {
	rest, isInside := strings.CutPrefix(fileset.Plain(location), strings.TrimRight(fileset.Plain(t.Root), "/")+"/")
	if isInside && t.Properties["write.metadata.path"] == "" && strings.HasPrefix(t.file.Key, t.Key("")) {
		return t.Key(strings.TrimLeft(rest, "/")), nil // the store refuses one that leaves it
	}
	return t.KeyOf(location)
}

func errEncrypted() error { return sqlerr.Unsupported("encrypted Iceberg tables are not supported") }

// manifests returns those of a snapshot, which may be nil.
func (t *table) manifests(ctx context.Context, s *snapshot) ([]iceberg.ManifestFile, error) {
	switch {
	case s == nil:
		return nil, nil
	case s.KeyID != "":
		return nil, errEncrypted()
	case s.ManifestList == "" && s.Manifests != nil:
		return nil, sqlerr.Unsupported("Iceberg snapshots without a manifest list are not supported").WithHint("Any commit by a current writer makes one.")
	case s.ManifestList == "":
		return nil, sqlerr.Corrupt("snapshot %d has no manifest list", s.ID)
	}
	key, err := t.resolve(s.ManifestList)
	if err != nil {
		return nil, err
	}
	return fileset.Load(ctx, t.Place, store.Identity{Key: key}, "iceberg manifest list", func(data []byte) ([]iceberg.ManifestFile, int, error) {
		return parseList(s, data)
	})
}

func parseList(s *snapshot, data []byte) (_ []iceberg.ManifestFile, size int, _ error) {
	if err := checkAvro(data); err != nil {
		return nil, 0, err
	}
	listed, err := iceberg.ReadManifestList(bytes.NewReader(data))
	// An Avro file that is cut off after its header is a valid one.
	if files, _ := strconv.Atoi(s.says("total-data-files")); err == nil && len(listed) == 0 && files > 0 {
		err = fmt.Errorf("it is empty, but its snapshot has %d files", files)
	}
	const bytesPerManifest = 640
	return listed, bytesPerManifest * len(listed), err
}

// entry is a manifest's record of a file of rows or of deletes. It does not change once made.
type entry struct {
	status               iceberg.ManifestEntryStatus
	content              iceberg.ManifestEntryContent
	snapshotID, sequence int64
	path, format         string
	size, rows           int64
	specID               int
	partition            map[int]any
	// partitionKey is the same for the files of one partition of one spec.
	partitionKey string
	// stats is sorted by id.
	stats []statistics

	equalityIDs []int
	// target is the one file whose rows it deletes, if there is only one. A deletion vector also has an extent.
	target string
	extent store.Extent
}

// statistics is what a manifest says of one column of a file. A count that it lacks is negative.
type statistics struct {
	id                  int
	values, nulls, nans int64
	lower, upper        []byte
}

// bytes estimates its memory.
func (e *entry) bytes() int {
	const bytesPerEntry, bytesPerColumn = 640, 128
	return bytesPerEntry + bytesPerColumn*len(e.stats)
}

func (e *entry) statsOf(id int) statistics {
	if at, has := slices.BinarySearchFunc(e.stats, id, func(s statistics, id int) int { return cmp.Compare(s.id, id) }); has {
		return e.stats[at]
	}
	return statistics{values: -1, nulls: -1, nans: -1}
}

func (t *table) entries(ctx context.Context, manifest iceberg.ManifestFile) ([]*entry, error) {
	key, err := t.resolve(manifest.FilePath())
	if err != nil {
		return nil, err
	} else if len(manifest.KeyMetadata()) > 0 {
		return nil, errEncrypted()
	}
	// Entries inherit these from the list.
	kind := fmt.Sprint("iceberg manifest ", manifest.SnapshotID(), manifest.SequenceNum(), manifest.PartitionSpecID())
	return fileset.Load(ctx, t.Place, store.Identity{Key: key}, kind, func(data []byte) ([]*entry, int, error) { return parseManifest(manifest, data) })
}

func parseManifest(manifest iceberg.ManifestFile, data []byte) (entries []*entry, size int, _ error) {
	if err := checkAvro(data); err != nil {
		return nil, 0, err
	}
	read, err := iceberg.ReadManifest(manifest, bytes.NewReader(data), false)
	if err != nil {
		return nil, 0, err
	} else if listed := max(int(manifest.AddedDataFiles()), 0) + max(int(manifest.ExistingDataFiles()), 0); len(read) < listed {
		return nil, 0, fmt.Errorf("it has %d files, but the manifest list says %d", len(read), listed)
	}
	for i, each := range read {
		e, err := entryOf(each)
		if err != nil {
			return nil, 0, err
		}
		entries, size, read[i] = append(entries, e), size+e.bytes(), nil
	}
	return entries, size, nil
}

func entryOf(read iceberg.ManifestEntry) (*entry, error) {
	file := read.DataFile()
	e := &entry{
		status: read.Status(), content: file.ContentType(), snapshotID: read.SnapshotID(), sequence: read.SequenceNum(),
		path: file.FilePath(), format: strings.ToUpper(string(file.FileFormat())), size: file.FileSizeBytes(), rows: file.Count(),
		specID: int(file.SpecID()), partition: file.Partition(), stats: statisticsOf(file), equalityIDs: file.EqualityFieldIDs(),
	}
	if len(file.KeyMetadata()) > 0 {
		return nil, errEncrypted()
	} else if e.sequence < 0 && e.status != iceberg.EntryStatusDELETED {
		return nil, errors.New("a file has no sequence number")
	}
	e.partitionKey = partitionKey(file.SpecID(), e.partition)
	if target := file.ReferencedDataFile(); target != nil {
		e.target = *target
	} else if paths := e.statsOf(pathID); bytes.Equal(paths.lower, paths.upper) {
		e.target = string(paths.lower)
	}
	if offset, length := file.ContentOffset(), file.ContentSizeInBytes(); offset != nil && length != nil {
		e.extent = store.Extent{Offset: *offset, Size: *length}
	}
	return e, nil
}

func statisticsOf(file iceberg.DataFile) []statistics {
	values, nulls, nans, lower, upper := file.ValueCounts(), file.NullValueCounts(), file.NaNValueCounts(), file.LowerBoundValues(), file.UpperBoundValues()
	ids := slices.AppendSeq(slices.Collect(maps.Keys(nulls)), maps.Keys(lower))
	slices.Sort(ids)
	ids = slices.Compact(ids)
	stats := make([]statistics, len(ids))
	for i, id := range ids {
		count := func(counts map[int]int64) int64 {
			if n, has := counts[id]; has {
				return n
			}
			return -1
		}
		stats[i] = statistics{id: id, values: count(values), nulls: count(nulls), nans: count(nans), lower: lower[id], upper: upper[id]}
	}
	return stats
}

// parquetFile refuses a file of any other format.
func (t *table) parquetFile(e *entry) (file store.Identity, err error) {
	if e.format != string(iceberg.ParquetFile) {
		return file, sqlerr.Unsupported("Iceberg files in %s, such as %q, are not supported", e.format, e.path).WithHint("Rewrite the table's files as Parquet.")
	}
	file.Size = e.size
	file.Key, err = t.resolve(e.path)
	return file, err
}
