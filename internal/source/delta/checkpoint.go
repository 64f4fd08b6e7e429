package delta

import (
	"context"
	"encoding/json"
	"path"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"lancegate/internal/source/fileset"
	"lancegate/internal/source/parquet"
	"lancegate/internal/sqlerr"
	"lancegate/internal/store"
)

// readCheckpoint returns the actions of each of its files, and with withFiles those of its sidecars.
func (g *log) readCheckpoint(ctx context.Context, c checkpoint, withFiles bool) ([]*actions, error) {
	parts, err := g.readParts(ctx, c.names, withFiles)
	if err != nil {
		return nil, err
	} else if c.names != nil && !slices.ContainsFunc(parts, func(part *actions) bool { return part.metadata != nil }) {
		return nil, sqlerr.Corrupt("checkpoint %q has no metadata", g.logKey(c.names[0]))
	} else if !withFiles {
		return parts, nil
	}
	var names []string
	for _, part := range parts {
		for _, each := range part.sidecars {
			// A sidecar lies in this folder however its path is spelled, so a table that has moved keeps it.
			names = append(names, "_sidecars/"+path.Base(unescape(each.Path)))
		}
	}
	sidecars, err := g.readParts(ctx, names, true)
	return append(parts, sidecars...), err
}

func (g *log) readParts(ctx context.Context, names []string, withFiles bool) ([]*actions, error) {
	parts := make([]*actions, len(names))
	return parts, g.Each(ctx, len(names), func(i int) (err error) {
		if strings.HasSuffix(names[i], ".json") {
			parts[i], err = g.readJSON(ctx, names[i])
		} else {
			parts[i], err = g.readParquet(ctx, names[i], withFiles)
		}
		return err
	})
}

// readParquet leaves out the removals, which in a checkpoint only tell what may be vacuumed.
func (g *log) readParquet(ctx context.Context, name string, withFiles bool) (*actions, error) {
	file, err := g.Footer(ctx, store.Identity{Key: g.logKey(name)})
	if err != nil {
		return nil, err
	}
	kinds := []string{"protocol", "metaData"}
	if withFiles {
		kinds = append(kinds, "sidecar", "add")
	}
	return store.Cached(g.Cache, store.CacheKey{Object: file.Identity, Kind: "delta checkpoint", Part: [3]int{len(kinds)}}, func() (*actions, int, error) {
		parsed, reader := &actions{}, file.NewReader()
		for _, kind := range kinds {
			field := parquet.Position(file.Fields, kind)
			for chunk := 0; chunk < len(file.Chunks) && field >= 0; chunk++ {
				column, err := reader.Read(ctx, chunk, field)
				if err != nil {
					return nil, 0, err
				} else if err := sqlerr.Guard(func() error { return parsed.take(kind, column) }); err != nil {
					return nil, 0, fileset.AsDamage(file.Identity.Key, err)
				}
			}
		}
		const bytesPerFile, bytesOfMetadata = 512, 16 << 10
		size := bytesOfMetadata
		for _, added := range parsed.files {
			size += bytesPerFile + len(added.Stats)
		}
		return parsed, size, nil
	})
}

// take adds the actions of one kind that some rows of a checkpoint hold.
func (a *actions) take(kind string, column arrow.Array) error {
	for row := range column.Len() {
		switch c := (cell{column, row}); {
		case c.isNull():
		case kind == "protocol":
			a.protocol = &protocol{MinReaderVersion: int(c.member("minReaderVersion").number()), ReaderFeatures: c.member("readerFeatures").texts()}
		case kind == "metaData":
			a.metadata = &metadata{
				Description: c.member("description").text(), Schema: c.member("schemaString").text(),
				PartitionColumns: c.member("partitionColumns").texts(), Configuration: c.member("configuration").pairs(),
			}
			a.metadata.Format.Provider = c.member("format").member("provider").text()
		case kind == "sidecar":
			a.sidecars = append(a.sidecars, sidecar{Path: c.member("path").text()})
		default:
			a.files = append(a.files, addedIn(c))
		}
	}
	return nil
}

func addedIn(c cell) *fileAction {
	added := &fileAction{Path: c.member("path").text(), PartitionValues: c.member("partitionValues").pairs(), Size: c.member("size").number(), Stats: c.member("stats").text()}
	if parsed := c.member("stats_parsed"); added.Stats == "" && !parsed.isNull() {
		// Statistics that JSON cannot hold only go unused.
		text, _ := json.Marshal(parsed.column.GetOneForMarshal(parsed.row))
		added.Stats = string(text)
	}
	if v := c.member("deletionVector"); !v.isNull() {
		added.Vector = &vector{
			StorageType: v.member("storageType").text(), PathOrInline: v.member("pathOrInlineDv").text(),
			Offset: v.member("offset").number(), Size: v.member("sizeInBytes").number(), Cardinality: v.member("cardinality").number(),
		}
	}
	return added
}

// cell is one value of a checkpoint. One that is NULL, missing or of another type reads as zero.
type cell struct {
	column arrow.Array
	row    int
}

func (c cell) isNull() bool {
	return c.column == nil || c.column.DataType().ID() == arrow.NULL || c.column.IsNull(c.row)
}

func (c cell) member(name string) cell {
	if members, isStruct := c.column.(*array.Struct); isStruct && !c.isNull() {
		if at, has := members.DataType().(*arrow.StructType).FieldIdx(name); has {
			return cell{members.Field(at), c.row}
		}
	}
	return cell{}
}

func (c cell) text() string {
	if texts, isText := c.column.(*array.String); isText && !c.isNull() {
		return strings.Clone(texts.Value(c.row))
	}
	return ""
}

func (c cell) number() int64 {
	if c.isNull() {
		return 0
	}
	switch numbers := c.column.(type) {
	case *array.Int32:
		return int64(numbers.Value(c.row))
	case *array.Int64:
		return numbers.Value(c.row)
	}
	return 0
}

func (c cell) span() (start, end int) {
	if list, isList := c.column.(array.ListLike); isList && !c.isNull() {
		from, to := list.ValueOffsets(c.row)
		return int(from), int(to)
	}
	return 0, 0
}

func (c cell) texts() (texts []string) {
	for item, end := c.span(); item < end; item++ {
		texts = append(texts, cell{c.column.(array.ListLike).ListValues(), item}.text())
	}
	return texts
}

func (c cell) pairs() map[string]string {
	entries, isMap := c.column.(*array.Map)
	item, end := c.span()
	if !isMap || item == end {
		return nil
	}
	pairs := make(map[string]string, end-item)
	for ; item < end; item++ {
		pairs[cell{entries.Keys(), item}.text()] = cell{entries.Items(), item}.text()
	}
	return pairs
}
