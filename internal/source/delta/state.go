package delta

import (
	"cmp"
	"context"
	"encoding/hex"
	"fmt"
	"net/url"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"lancegate/internal/pgtypes"
	"lancegate/internal/source/fileset"
	"lancegate/internal/source/prune"
	"lancegate/internal/sqlerr"
	"lancegate/internal/store"
	"lancegate/internal/tabledef"
)

// state is a table at one version. It implements fileset.State.
type state struct {
	*log
	version int64
	columns []fileset.Column
	// partitioned holds the positions of the partition columns.
	partitioned []int
}

func (g *log) source(ctx context.Context, version int64) (*fileset.Source, error) {
	return store.Cached(g.Cache, g.keyAt("source", version, 0), func() (*fileset.Source, int, error) {
		replayed, err := g.replay(ctx, version, false)
		if err != nil {
			return nil, 0, err
		}
		var latest actions
		for _, each := range replayed {
			latest.protocol, latest.metadata = cmp.Or(each.protocol, latest.protocol), cmp.Or(each.metadata, latest.metadata)
		}
		s := &state{log: g, version: version}
		table := fileset.Table{Place: g.Place, State: s, Format: tabledef.DeltaFormat, MetaFolder: logFolder}
		if err := describe(&table, latest.protocol, latest.metadata); err != nil {
			return nil, 0, err
		} else if s.columns = table.Columns; version < g.head {
			table.Earlier = strconv.FormatInt(version, 10)
		}
		for _, name := range table.PartitionColumns {
			s.partitioned = append(s.partitioned, slices.IndexFunc(s.columns, func(column fileset.Column) bool { return column.Name == name }))
		}
		const timesItsSchema = 8
		source, err := fileset.NewSource(table)
		return source, timesItsSchema * len(latest.metadata.Schema), err
	})
}

// unescape leaves a path as it is if it is no valid URI, as some writers' are not.
func unescape(uri string) string {
	if plain, err := url.PathUnescape(uri); err == nil {
		return plain
	}
	return uri
}

var absolute = regexp.MustCompile(`^(/|[a-zA-Z][-+.a-zA-Z0-9]*:/)`)

// resolve returns the key of a path in the log. If it fails, it returns a text that stands for the path all the same.
func (l Location) resolve(uri string) (string, error) {
	plain := unescape(uri)
	if plain == "" {
		return "", sqlerr.Corrupt("the Delta log names a file without a path")
	} else if !absolute.MatchString(uri) {
		return path.Join(l.Folder, plain), nil // the store refuses one that leaves it
	}
	key, err := l.KeyOf(plain)
	return cmp.Or(key, fileset.Plain(plain)), err
}

// reconcile returns the files that remain after some actions, in the order in which they were added.
func (l Location) reconcile(replayed []*actions) (live []*fileAction) {
	places := map[string]int{}
	for _, each := range replayed {
		for _, action := range each.files {
			key, _ := l.resolve(action.Path) // which matters only for a file that remains
			at, isLive := places[key]
			switch {
			case !action.isRemoval && isLive:
				live[at] = action
			case !action.isRemoval:
				places[key], live = len(live), append(live, action)
			case isLive && live[at].Vector.id() == action.Vector.id():
				live[at] = nil
				delete(places, key)
			}
		}
	}
	return slices.DeleteFunc(live, func(action *fileAction) bool { return action == nil })
}

// inventory is the files of a state, and the statistics of each.
type inventory struct {
	files []*fileset.File
	stats []string
}

func (s *state) inventory(ctx context.Context) (*inventory, error) {
	return store.Cached(s.Cache, s.keyAt("files", s.version, 0), func() (_ *inventory, size int, _ error) {
		replayed, err := s.replay(ctx, s.version, true)
		if err != nil {
			return nil, 0, err
		}
		all, partitions := &inventory{}, map[string]*fileset.File{}
		for _, added := range s.reconcile(replayed) {
			file, err := s.fileOf(added, partitions)
			if err != nil {
				return nil, 0, err
			}
			const bytesPerFile = 256
			all.files, all.stats, size = append(all.files, file), append(all.stats, added.Stats), size+bytesPerFile+len(added.Stats)
		}
		return all, size, nil
	})
}

// fileOf takes the values of a partition from its first file, which it notes.
func (s *state) fileOf(added *fileAction, partitions map[string]*fileset.File) (_ *fileset.File, err error) {
	file := &fileset.File{Identity: store.Identity{Size: added.Size}, Rows: rowsIn(added.Stats)}
	if file.Key, err = s.resolve(added.Path); err != nil {
		return nil, err
	} else if added.Vector != nil {
		file.Rows, file.Deletes = file.Rows-added.Vector.Cardinality, s.deletesOf(added.Vector)
	}
	texts := make([]string, len(s.partitioned))
	for i, column := range s.partitioned {
		for name, text := range added.PartitionValues {
			if strings.EqualFold(name, s.columns[column].Names[0]) {
				texts[i] = text
			}
		}
	}
	name := strings.Join(texts, "\x00")
	if first := partitions[name]; first != nil {
		file.Constants, file.Partition = first.Constants, first.Partition
		return file, nil
	}
	file.Constants, file.Partition, partitions[name] = map[int]pgtypes.Value{}, texts, file
	for i, column := range s.partitioned {
		if texts[i] == "" {
			file.Constants[column], texts[i] = pgtypes.Null, tabledef.DefaultPartition
		} else if file.Constants[column], err = parseValue(&s.columns[column], texts[i]); err != nil {
			if !sqlerr.Is(err, sqlerr.FeatureNotSupported) {
				err = sqlerr.Corrupt("%v", err)
			}
			return nil, fmt.Errorf("the log's entry for file %q: %w", file.Key, err)
		}
	}
	return file, nil
}

var escapedBytes = regexp.MustCompile(`^(\\u00[0-9a-fA-F]{2})+$`)

// parseValue reads a partition's value. Spark gives bytes as they are, and deltalake spells out an escape for each.
func parseValue(column *fileset.Column, text string) (pgtypes.Value, error) {
	if column.SeenAs().Is(pgtypes.Bytea) && escapedBytes.MatchString(text) {
		data, err := hex.DecodeString(strings.ReplaceAll(text, `\u00`, ""))
		return pgtypes.Value{Text: string(data)}, err
	}
	return column.Parse(text)
}

// Files implements fileset.State.
func (s *state) Files(ctx context.Context, filter fileset.Filter) (kept []*fileset.File, _ int, _ error) {
	all, err := s.inventory(ctx)
	if err != nil {
		return nil, 0, err
	} else if !filter.IsSet() {
		return all.files, len(all.files), nil
	}
	bounds := make([][]prune.Bounds, len(s.columns))
	for _, column := range filter.Columns() {
		if !slices.Contains(s.partitioned, column) {
			if bounds[column], err = s.boundsOf(ctx, all, column); err != nil {
				return nil, 0, err
			}
		}
	}
	for i, file := range all.files {
		if filter.MayPass(file.Constants, func(column int) prune.Bounds { return bounds[column][i] }) {
			kept = append(kept, file)
		}
	}
	return kept, len(all.files), nil
}
