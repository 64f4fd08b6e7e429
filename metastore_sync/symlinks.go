package metastoresync

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"lancegate/internal/sqlerr"
	"lancegate/internal/store"
	"lancegate/internal/tabledef"
)

const symlinkFile = "symlink.txt"

// Symlinks is where the lists of tables' files go, each as database/table/key=value/symlink.txt.
type Symlinks struct {
	Store store.Store
	// Addresses returns where the objects below a folder of the lake really lie, by their keys. If it is nil, they lie at their locations.
	Addresses func(ctx context.Context, folder string) (map[string]string, error)
}

func (p *push) listsFolder(name string) string { return p.Database + "/" + strings.ToLower(name) }

// symlinkTarget takes an entry whose locations are keys.
func (p *push) symlinkTarget(ctx context.Context, table LakeTable, entry tabledef.Entry) (target, error) {
	if entry.Format == tabledef.LanceFormat {
		return target{}, skipped("Symlinks can lead only to Parquet files, and this is a Lance table.")
	} else if entry.IsMergeOnRead && !entry.IsReadOptimized {
		return target{}, skipped("Symlinks cannot lead to the logs of a merge-on-read table. A definition with read_optimized exports its base files.")
	}
	folder := p.listsFolder(entry.Name)
	lists, own := store.LocationOf(p.Symlinks.Store, folder), store.LocationOf(p.Lake.Store, entry.Location)
	_, isInside := below(own, lists)
	if _, isAround := below(lists, own); isInside || isAround {
		return target{}, sqlerr.New(sqlerr.InvalidParameterValue, "its symlinks would lie among its own files, in %s", lists)
	}
	found, err := table.Partitions(ctx)
	if err != nil {
		return target{}, err
	} else if len(found) == 0 && len(entry.PartitionColumns) == 0 {
		found = []tabledef.Partition{{}}
	}
	address, err := p.addresses(ctx, entry.Location)
	if err != nil {
		return target{}, err
	}
	keys := make([]Column, len(entry.PartitionColumns))
	for i, column := range entry.PartitionColumns {
		keys[i].Name = columnName(column)
	}
	contents, partitions := map[string][]byte{}, []tabledef.Partition(nil)
	for _, partition := range found {
		values := hiveValues(partition.Values[:min(len(keys), len(partition.Values))])
		inner := path.Join(folder, partitionName(keys, values))
		content, isKnown := contents[inner+"/"+symlinkFile]
		if !isKnown {
			partitions = append(partitions, tabledef.Partition{Values: values, Location: store.LocationOf(p.Symlinks.Store, inner)})
		}
		for _, file := range slices.Sorted(slices.Values(partition.Files)) {
			line := address(file)
			if line == "" || strings.ContainsAny(line, "\r\n") {
				return target{}, sqlerr.New(sqlerr.UndefinedFile, "its file %q has no address that a symlink can hold", file)
			}
			content = append(append(content, line...), '\n')
		}
		contents[inner+"/"+symlinkFile] = content
	}
	entry.Format, entry.Location = symlinkFormat, lists
	wanted, err := register(entry, partitions)
	if wanted.lists = contents; err != nil {
		return target{}, sqlerr.New(sqlerr.InvalidTableDefinition, "%v", err)
	}
	return wanted, nil
}

// addresses returns a function that gives "" for a file whose address is not known.
func (p *push) addresses(ctx context.Context, folder string) (func(key string) string, error) {
	if p.Symlinks.Addresses == nil || !store.IsInLake(p.Lake.Store, folder) {
		return func(key string) string { return qualified(p.Lake.publish(key)) }, nil
	}
	known, err := p.Symlinks.Addresses(ctx, folder)
	return func(key string) string { return known[key] }, err
}

// applyWithLists writes the lists before the entry that leads to them, but none for an entry that must be left alone.
func (p *push) applyWithLists(ctx context.Context, wanted target, stored *Table) Result {
	if stored != nil && !p.isOurs(*stored) && !p.Adopt {
		return p.apply(ctx, wanted, stored)
	}
	written, err := p.writeLists(ctx, p.listsFolder(wanted.Name), wanted.lists)
	if err != nil {
		return Result{Table: wanted.Name, Format: symlinkFormat}.failed(fmt.Errorf("writing its symlinks: %w", err))
	}
	result := p.apply(ctx, wanted, stored)
	if written > 0 {
		if result.Changes = append(result.Changes, fmt.Sprintf("write %d of its symlink files", written)); result.Action == Unchanged || result.Action == Stale {
			result.Action = Update
		}
	}
	return result
}

// writeLists writes those that differ. It empties those of partitions that are gone, whose entries may stay.
func (p *push) writeLists(ctx context.Context, folder string, lists map[string][]byte) (written int, _ error) {
	items, err := p.Symlinks.Store.Inventory(ctx, folder)
	if err != nil {
		return 0, err
	}
	sizes, all := map[string]int64{}, maps.Clone(lists)
	for _, item := range items {
		if key := folder + "/" + item.Path; path.Base(key) == symlinkFile {
			sizes[key], all[key] = item.Size, lists[key]
		}
	}
	for _, key := range slices.Sorted(maps.Keys(all)) {
		if size, isThere := sizes[key]; isThere && size == int64(len(all[key])) {
			if old, err := store.ReadAll(ctx, p.Symlinks.Store, key); err == nil && bytes.Equal(old, all[key]) {
				continue
			}
		}
		if written++; !p.DryRun {
			if err := cmp.Or(store.CheckLinks(p.Symlinks.Store, key), ctx.Err()); err != nil {
				return 0, err
			} else if err := p.Symlinks.Store.Put(ctx, key, all[key]); err != nil {
				return 0, err
			}
		}
	}
	return written, nil
}
