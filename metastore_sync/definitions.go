package metastoresync

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"reflect"
	"strings"

	"lancegate/internal/parallel"
	"lancegate/internal/store"
	"lancegate/internal/tabledef"
)

// definition is a file in _lakefs_tables.
type definition struct {
	key string
	// entry has at most a name if the file is invalid.
	entry tabledef.Entry
	data  []byte
	// isOurs is set if a pull of this database wrote the file, and nobody has edited it since.
	isOurs bool
}

// definitions is the files of one schema.
type definitions struct {
	byName map[string][]definition
	// taken holds all keys in lower case, since a file system may ignore case.
	taken map[string]bool
}

// signed returns a definition below a line that tells later pulls whether it is still as they left it.
func (j Job) signed(body []byte) []byte {
	sum := sha256.Sum256(body)
	return fmt.Appendf(nil, "# Pulled from database %s, and kept in step with it until this file is edited. %x\n%s", j.Database, sum[:6], body)
}

func (j Job) definitionsFolder() string { return path.Join(j.Lake.Folder, tabledef.DefinitionsFolder) }

func (j Job) readDefinitions(ctx context.Context) (*definitions, error) {
	const filesAtOnce = 16
	folder := j.definitionsFolder()
	files, err := store.Survey(ctx, j.Lake.Store, folder)
	if err != nil {
		return nil, err
	}
	read, all := &definitions{byName: map[string][]definition{}, taken: map[string]bool{}}, make([]*definition, len(files))
	err = parallel.Requests(ctx, len(files), filesAtOnce, func(ctx context.Context, i int) (err error) {
		if key := files[i].Key; strings.HasSuffix(key, tabledef.DefinitionSuffix) && !strings.Contains(strings.TrimPrefix(key, folder), "/_") {
			all[i], err = j.readDefinition(ctx, files[i])
		}
		return err
	})
	for i, file := range all {
		read.taken[strings.ToLower(files[i].Key)] = true
		if file != nil {
			read.byName[file.entry.Name] = append(read.byName[file.entry.Name], *file)
		}
	}
	return read, err
}

// readDefinition returns nil for a file that is gone. One that does not tell its table's name is taken to be named after that.
func (j Job) readDefinition(ctx context.Context, identity store.Identity) (_ *definition, err error) {
	file := &definition{key: identity.Key}
	if identity.Size <= tabledef.MaxDefinitionBytes {
		if file.data, err = store.ReadAll(ctx, j.Lake.Store, file.key); errors.Is(err, fs.ErrNotExist) {
			return nil, nil
		} else if store.Outage(err) != nil {
			return nil, err
		}
	}
	// Git and editors on Windows change the ends of lines, which edits nothing.
	file.data = bytes.ReplaceAll(bytes.TrimPrefix(file.data, []byte("\ufeff")), []byte("\r\n"), []byte("\n"))
	if file.entry, _ = tabledef.ParseDefinition(file.data); file.entry.Name == "" {
		file.entry.Name = strings.TrimSuffix(path.Base(file.key), tabledef.DefinitionSuffix)
	}
	_, body, _ := bytes.Cut(file.data, []byte("\n"))
	file.isOurs = bytes.Equal(file.data, j.signed(body))
	return file, ctx.Err()
}

// freeKey reserves the key of a new file. lakeFS would pass over one whose name starts with an underscore.
func (d *definitions) freeKey(folder, table string) string {
	stem := table
	if strings.HasPrefix(stem, "_") {
		stem = "table" + stem
	}
	key := folder + "/" + stem + tabledef.DefinitionSuffix
	for n := 2; d.taken[strings.ToLower(key)]; n++ {
		key = fmt.Sprintf("%s/%s-%d%s", folder, stem, n, tabledef.DefinitionSuffix)
	}
	d.taken[strings.ToLower(key)] = true
	return key
}

// leadsTo reports whether a definition has the format and the folder of a metastore's entry.
func (j Job) leadsTo(defined, entry tabledef.Entry) bool {
	location := plain(defined.Location)
	if !strings.HasPrefix(location, "/") && !strings.Contains(location, "://") {
		location = store.LocationOf(j.Lake.Store, path.Join(j.Lake.Folder, location))
	}
	return defined.Format == entry.Format && plain(location) == plain(j.Lake.own(entry.Location))
}

// isDefinedAs reports whether a table's definition is just what a pull would make of its entry.
func (j Job) isDefinedAs(defined *definitions, table Table) bool {
	entry, err := j.localEntry(table)
	if files := defined.byName[entry.Name]; err == nil && len(files) == 1 {
		body, err := entry.Definition()
		return err == nil && bytes.Equal(files[0].data, j.signed(body))
	}
	return false
}

// entryDifferences says in words how one definition differs from another. Unless it is exact, what the first leaves open does not count.
func entryDifferences(from, to tabledef.Entry, isExact bool) (changes []string) {
	set := func(what string, old, now any, counts bool) {
		if counts && !reflect.DeepEqual(old, now) {
			changes = append(changes, fmt.Sprintf("set %s to %.200q", what, fmt.Sprint(now)))
		}
	}
	set("the type", from.Format, to.Format, isExact)
	set("the path", from.Location, to.Location, isExact)
	set("the comment", from.Comment, to.Comment, isExact)
	set("the metadata file", from.Metadata, to.Metadata, isExact || from.Metadata != "" && path.Base(from.Metadata) != path.Base(to.Metadata))
	set("read_optimized", from.IsReadOptimized, to.IsReadOptimized, true)
	if to.Format != tabledef.ParquetFormat || from.Fields == nil && !isExact {
		return changes
	}
	set("the partition columns", from.PartitionColumns, to.PartitionColumns, true)
	return append(changes, columnDifferences("column", sortedColumns(from.Fields), sortedColumns(to.Fields))...)
}
