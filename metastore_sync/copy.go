package metastoresync

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"lancegate/internal/sqlerr"
	"lancegate/internal/store"
	"lancegate/internal/tabledef"
)

// Destination is where Copy puts entries. An empty Database or Table stands for that of the original.
type Destination struct {
	// Ref replaces the first folder below the lake's root in each location.
	Ref, Database, Table string
}

// uncopied holds the parameters that are true of one entry, or of one state of the files.
var uncopied = slices.Concat(purgeKeys, []string{
	ownerKey, nameKey, copyKey, "transient_lastDdlTime", "last_modified_by", "last_modified_time", "last_commit_time_sync", "last_commit_completion_time_sync",
	"COLUMN_STATS_ACCURATE", "numFiles", "numFilesErasureCoded", "numPartitions", "numRows", "rawDataSize", "totalSize", "spark.sql.statistics",
})

// Copy gives the selected entries twins that lead into another ref of the lake, and merges into those that exist. It reads no file.
func (j Job) Copy(ctx context.Context, to Destination) (Report, error) {
	j.Database = strings.ToLower(j.Database)
	into := j
	into.Database, to.Table = strings.ToLower(cmp.Or(to.Database, j.Database)), strings.ToLower(to.Table)
	if err := cmp.Or(j.Check(), checkDatabase(into.Database)); err != nil {
		return into.report(nil), err
	} else if to.Ref == "" || to.Ref[0] == '.' || strings.Contains(to.Ref, "/") {
		return into.report(nil), fmt.Errorf("%.100q cannot be a ref", to.Ref)
	} else if into.Database == j.Database && to.Table == "" {
		return into.report(nil), errors.New("a copy needs another database or another name")
	}
	originals, err := j.existing(ctx)
	if err != nil {
		return into.report(nil), err
	}
	names := slices.DeleteFunc(slices.Sorted(maps.Keys(originals)), func(name string) bool { return !j.selects(name) })
	if to.Table != "" && len(names) > 1 {
		return into.report(nil), fmt.Errorf("%d tables are selected, and only one can have the name %s", len(names), to.Table)
	}
	root := j.Lake.publish("")
	w := into.writer(ctx, func(t Table) bool {
		_, isPushed := below(root, t.Parameters[ownerKey])
		return t.Parameters[copyKey] != "" || t.Parameters[ownerKey] != "" && isPushed
	}, into.Database == j.Database)
	results, err := j.each(ctx, names, func(name string) []Result {
		return []Result{w.copy(ctx, originals[name], cmp.Or(to.Table, name), to.Ref)}
	})
	j.Prune = false
	return into.report(append(results, j.unmatched(slices.Collect(maps.Keys(originals)), "the database")...)), err
}

func (w writer) copy(ctx context.Context, original Table, name, ref string) Result {
	result := Result{Table: name, Format: original.format()}
	rest, isInLake := below(w.Lake.publish(""), original.root())
	from, inside, _ := strings.Cut(strings.TrimPrefix(rest, "/"), "/")
	switch {
	case original.Database == w.Database && original.Name == name:
		return result.failed(sqlerr.New(sqlerr.DuplicateTable, "an entry cannot be copied onto itself"))
	case original.isView() || original.isTransactional():
		return result.noted(Skip, "Views and transactional tables are not copied.")
	case !isInLake || inside == "":
		return result.failed(sqlerr.New(sqlerr.InvalidParameterValue, "its location %s is not inside a ref of the lake", store.WithoutUser(original.root())))
	case original.format() == tabledef.IcebergFormat || original.format() == symlinkFormat:
		return result.failed(sqlerr.Unsupported("the format %s names its files in full, so a copy would still read those of %s", original.format(), from))
	}
	// The scheme stays as the original spells it.
	fromFolder := strings.TrimSuffix(strings.TrimRight(original.root(), "/"), "/"+inside)
	wanted, err := w.twin(ctx, original, fromFolder, strings.TrimSuffix(fromFolder, from)+ref)
	if err != nil {
		return result.failed(err)
	}
	wanted.Database, wanted.Name = w.Database, name
	stored, err := w.lookUp(ctx, name)
	if err != nil {
		return result.failed(err)
	} else if stored != nil && w.isOurs(*stored) {
		if _, isThere := below(wanted.root(), stored.root()); !isThere && stored.Parameters[copyKey] != wanted.Parameters[copyKey] && !w.Adopt {
			return result.failed(sqlerr.New(sqlerr.DuplicateTable, "the entry of this name stands for another table, at %s", store.WithoutUser(stored.root())).
				WithHint("--adopt replaces that entry, and leaves its files alone."))
		} else if isThere && stored.Parameters[ownerKey] != "" { // it stays the entry of its push
			delete(wanted.Parameters, copyKey)
			wanted.Parameters[ownerKey], wanted.Parameters[nameKey] = stored.Parameters[ownerKey], stored.Parameters[nameKey]
		}
	}
	return w.apply(ctx, wanted, stored)
}

// twin returns an entry as it would be if one folder were another.
func (j Job) twin(ctx context.Context, original Table, from, to string) (target, error) {
	move := func(storage Storage) Storage {
		storage.Location, storage.SerdeParameters = moved(storage.Location, from, to), movedPath(storage.SerdeParameters, from, to)
		return storage
	}
	wanted := target{Table: original}
	wanted.Type, wanted.Storage, wanted.Parameters = externalTable, move(original.Storage), map[string]string{}
	for key, value := range original.Parameters {
		if !slices.ContainsFunc(uncopied, func(whole string) bool { return isKeyOf(whole, key) }) {
			wanted.Parameters[key] = value
		}
	}
	wanted.Parameters[externalKey], wanted.Parameters[copyKey] = "TRUE", original.Database+"."+original.Name
	if len(original.PartitionKeys) == 0 {
		return wanted, nil
	}
	partitions, err := j.Metastore.Partitions(ctx, original)
	outside := 0
	for _, partition := range partitions {
		if _, isInside := below(from, partition.Location); !isInside {
			outside++
		}
		partition.Storage = move(partition.Storage)
		wanted.partitions = append(wanted.partitions, partition)
	}
	if outside > 0 {
		wanted.notes = append(wanted.notes, fmt.Sprintf("%d of its partitions lie outside the ref, and keep their locations.", outside))
	}
	return wanted, err
}
