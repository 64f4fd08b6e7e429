package parquetdir

import (
	"cmp"
	"context"
	"path"
	"slices"
	"strings"

	"lancegate/internal/sqlerr"
	"lancegate/internal/store"
	"lancegate/internal/tabledef"
)

// dataFile is a visible file that is not empty.
type dataFile struct {
	store.Identity
	// listedAs is the values of the listed partition that holds it, if the partitions are listed.
	listedAs []string
}

// list returns the files that may be the table's, in order.
func (l Location) list(ctx context.Context) (found []dataFile, _ error) {
	if l.Declared != nil {
		if err := l.checkFormat(ctx); err != nil {
			return nil, err
		}
	}
	inside, err := l.tree(ctx)
	if err != nil {
		return nil, err
	}
	add := func(files []store.Identity, values []string) {
		for _, file := range files {
			if file.Size > 0 {
				found = append(found, dataFile{Identity: file, listedAs: values})
			}
		}
	}
	if !l.isListed() {
		add(inside, nil)
		return found, nil
	}
	held := make([][]store.Identity, len(l.Partitions))
	err = l.Each(ctx, len(held), func(i int) (err error) {
		partition := l.Partitions[i]
		if len(partition.Values) != len(l.Declared.PartitionColumns) {
			return sqlerr.New(sqlerr.InvalidTableDefinition, "partition %q has %d values for %d columns", partition.Location, len(partition.Values), len(l.Declared.PartitionColumns))
		} else if held[i] = below(inside, partition.Location); len(held[i]) == 0 {
			held[i], err = store.Tree(ctx, l.Lake, partition.Location, isHidden)
		}
		return err
	})
	for i, files := range held {
		add(files, l.Partitions[i].Values)
	}
	return found, err
}

func (l Location) isListed() bool {
	return l.Partitions != nil && l.Declared != nil && len(l.Declared.PartitionColumns) > 0
}

// below returns those of some sorted files that lie in a folder.
func below(files []store.Identity, folder string) []store.Identity {
	from := func(key string) int {
		at, _ := slices.BinarySearchFunc(files, key, func(file store.Identity, key string) int { return strings.Compare(file.Key, key) })
		return at
	}
	return files[from(folder+"/"):from(folder+string('/'+1))]
}

// checkFormat refuses a declaration that would read the replaced and unfinished files of another format.
func (l Location) checkFormat(ctx context.Context) error {
	entries, err := l.Lake.List(ctx, l.Folder)
	for _, entry := range entries {
		other := otherFormats[entry.Name]
		if entry.Name == "metadata" && entry.Folder {
			var inside []store.Entry
			if inside, err = l.Lake.List(ctx, l.Key(entry.Name)); slices.ContainsFunc(inside, func(e store.Entry) bool { return strings.Contains(e.Name, ".metadata.json") }) {
				other = "an Iceberg table"
			}
		}
		if other != "" && entry.Folder {
			return sqlerr.New(sqlerr.WrongObjectType, "folder %q is %s, so its Parquet files are not the rows of a table", l.Folder, other)
		}
	}
	return err
}

// onlyParquet drops the files of other kinds. Under a declaration, a name without a suffix is data, as Hive and Trino write it.
func (l Location) onlyParquet(ctx context.Context, found []dataFile) ([]dataFile, error) {
	isData := make([]bool, len(found))
	err := l.Each(ctx, len(found), func(i int) (err error) {
		if isData[i] = hasSuffix(found[i].Key) || l.Declared != nil && path.Ext(found[i].Key) == ""; !isData[i] {
			isData[i], err = l.hasMagic(ctx, found[i].Identity)
		}
		return err
	})
	var kept []dataFile
	for i, file := range found {
		if isData[i] {
			kept = append(kept, file)
		} else if format := rowFormats[strings.ToLower(path.Ext(file.Key))]; format != "" && (l.Declared != nil || strings.Contains(path.Dir(file.Key)[len(l.Folder):], "=")) {
			err = cmp.Or(err, error(sqlerr.Unsupported("file %q is in %s, and only Parquet is supported", file.Key, format)))
		}
	}
	return kept, err
}

// rowFormats holds the suffixes of files that other engines would read as rows of the table.
var rowFormats = map[string]string{".orc": "ORC", ".avro": "Avro", ".csv": "CSV"}

// spelling is one column's value in the path of a file, unescaped.
type spelling struct{ column, text string }

// spellings returns what the folders between the table's and a file say.
func (l Location) spellings(file dataFile) (found []spelling) {
	if l.isListed() {
		for i, text := range file.listedAs {
			found = append(found, spelling{l.Declared.PartitionColumns[i], text})
		}
		return found
	}
	names := strings.Split(file.Key[len(l.Key("")):], "/")
	for _, name := range names[:len(names)-1] {
		if column, text, isPair := strings.Cut(name, "="); isPair && column != "" {
			found = append(found, spelling{tabledef.UnescapePartition(column), tabledef.UnescapePartition(text)})
		}
	}
	return found
}
