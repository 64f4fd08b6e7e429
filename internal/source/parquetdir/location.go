// Package parquetdir finds the files and columns of a table that is a folder of Parquet files, with key=value folders for its partitions.
package parquetdir

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"

	"github.com/zeebo/xxh3"

	"lancegate/internal/columnar"
	"lancegate/internal/source/fileset"
	"lancegate/internal/store"
	"lancegate/internal/tabledef"
)

// Location is where a table is, or would be.
type Location struct {
	fileset.Place
	// Declared is nil for a table that is found by its path. With it, the folder is a table even while it is empty.
	Declared *tabledef.Entry
	// Partitions, unless nil, are the only folders that are read. Their locations are keys of the store.
	Partitions []tabledef.Partition
}

// isHidden follows Spark, which also writes partitions of a column whose name starts with an underscore.
func isHidden(entry store.Entry) bool {
	return strings.HasPrefix(entry.Name, ".") || strings.HasPrefix(entry.Name, "_") && !isPartition(entry) ||
		strings.HasSuffix(entry.Name, "._COPYING_") || strings.HasSuffix(entry.Name, "_$folder$") || !entry.Folder && strings.HasSuffix(entry.Name, ".crc")
}

func isPartition(entry store.Entry) bool {
	return entry.Folder && strings.IndexByte(entry.Name, '=') > 0
}

// otherFormats holds the hidden folders which say that a listing does not tell which files count.
var otherFormats = map[string]string{
	"_delta_log": "a Delta table", ".hoodie": "a Hudi table", "_versions": "a Lance table", "_lakefs_tables": "a schema",
}

// Exists reports whether there is a table, readable or not. Without a declaration, that is a folder whose only
// visible folders are partitions, and whose first files include Parquet.
func (l Location) Exists(ctx context.Context) (bool, error) {
	if l.Declared != nil {
		return true, nil
	}
	exists, _, err := l.probe(ctx, l.Folder, 0)
	return exists, err
}

// probe is not sure of a folder without files.
func (l Location) probe(ctx context.Context, folder string, depth int) (exists, isSure bool, _ error) {
	const firstEntries, maxDepth, maxSniffed = 1000, 24, 3
	entries, err := store.ListFirst(ctx, l.Lake, folder, firstEntries)
	if err != nil || depth > maxDepth {
		return false, true, err
	}
	var partitions, others []string
	for _, entry := range entries {
		switch {
		case entry.Folder && (otherFormats[entry.Name] != "" || depth == 0 && !isHidden(entry) && !isPartition(entry)):
			return false, true, nil
		case isHidden(entry):
		case entry.Folder:
			partitions = append(partitions, entry.Name)
		case hasSuffix(entry.Name):
			exists = true
		default:
			others = append(others, entry.Name)
		}
	}
	for i := 0; i < min(len(others), maxSniffed) && !exists && err == nil; i++ {
		var file store.Identity
		if file, err = l.Lake.Stat(ctx, path.Join(folder, others[i])); err == nil {
			exists, err = l.hasMagic(ctx, file)
		} else if errors.Is(err, fs.ErrNotExist) {
			err = nil
		}
	}
	isSure = exists || err != nil || len(others) > 0 && len(partitions) == 0
	for i := 0; i < len(partitions) && !isSure; i++ {
		exists, isSure, err = l.probe(ctx, path.Join(folder, partitions[i]), depth+1)
	}
	return exists, isSure, err
}

func hasSuffix(name string) bool { return strings.EqualFold(path.Ext(name), ".parquet") }

// hasMagic reports whether a file ends as a whole Parquet file does, encrypted or not.
func (l Location) hasMagic(ctx context.Context, file store.Identity) (bool, error) {
	const magicBytes = 4
	if file.Size < 3*magicBytes {
		return false, nil
	}
	return store.Cached(l.Cache, store.CacheKey{Object: file, Kind: "parquet magic"}, func() (bool, int, error) {
		object, err := store.Reopen(ctx, l.Lake, file)
		if err != nil {
			return false, 0, err
		}
		defer object.Close()
		magic, err := store.ReadExtent(ctx, object, store.Extent{Offset: file.Size - magicBytes, Size: magicBytes})
		return string(magic) == "PAR1" || string(magic) == "PARE", 0, err
	})
}

// Seal returns a text that tells the table from any other that has had its folder, or "" if there is none.
func (l Location) Seal(ctx context.Context) (string, error) {
	if exists, err := l.Exists(ctx); !exists {
		return "", err
	}
	found, err := l.list(ctx)
	if err != nil {
		return "", err
	}
	// Names and sizes outlast a move of the folder.
	digest := xxh3.New()
	for _, file := range found {
		_, _ = fmt.Fprintf(digest, "%q %d", strings.TrimPrefix(file.Key, l.Folder), file.Size)
	}
	return fmt.Sprintf("parquet %x", digest.Sum128().Bytes()), nil
}

// Open returns the table as it stands, or nil if there is none.
func (l Location) Open(ctx context.Context) (*fileset.Source, error) {
	if exists, err := l.Exists(ctx); !exists {
		return nil, err
	}
	found, err := l.list(ctx)
	if err != nil {
		return nil, err
	}
	return store.Cached(l.Cache, l.cacheKey(found), func() (*fileset.Source, int, error) {
		const bytesPerFile, bytesPerSource = 512, 32 << 10
		source, err := l.newSource(ctx, slices.Clone(found))
		return source, bytesPerSource + bytesPerFile*len(found), err
	})
}

// cacheKey stands for all that a source is made from.
func (l Location) cacheKey(found []dataFile) store.CacheKey {
	digest := xxh3.New()
	if d := l.Declared; d != nil {
		_, _ = fmt.Fprintf(digest, "%q %q %s %t", d.Comment, d.PartitionColumns, tabledef.SparkSchema(d.Fields), l.Partitions == nil)
	}
	var part []byte
	for _, file := range found {
		part = binary.AppendVarint(append(append(part[:0], file.Key...), 0), file.Size)
		part = append(part, columnar.Bytes(file.Revision[:])...)
		for _, value := range file.listedAs {
			part = append(append(part, value...), 0)
		}
		_, _ = digest.Write(part)
	}
	sum := digest.Sum128()
	return store.CacheKey{Object: store.Identity{Key: l.Folder, Revision: [2]int64{int64(sum.Hi), int64(sum.Lo)}}, Kind: "parquet source " + l.Name.Schema + "/" + l.Name.Table}
}
