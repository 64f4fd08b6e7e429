package metastoresync

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"slices"
	"strings"
	"sync"

	"lancegate/internal/sqlerr"
	"lancegate/internal/store"
	"lancegate/internal/tabledef"
)

// Pull writes a definition for each of the database's tables that the gateway can read. It writes nothing to the metastore.
// Failures are as for Push.
func (j Job) Pull(ctx context.Context) (Report, error) {
	j.Database = strings.ToLower(j.Database)
	if err := j.Check(); err != nil {
		return j.report(nil), err
	}
	// The definitions come first. One that a concurrent pull writes is then not taken for one whose table is gone.
	defined, err := j.readDefinitions(ctx)
	if err != nil {
		return j.report(nil), err
	}
	p := &pull{Job: j, defined: defined, spellings: map[string]string{}}
	if p.entries, err = j.existing(ctx); err != nil {
		return j.report(nil), err
	}
	names, err := j.Lake.Names(ctx)
	if err != nil && !sqlerr.Is(err, sqlerr.InvalidSchemaName) {
		return j.report(nil), err
	}
	for _, name := range names {
		if _, isSpelled := p.spellings[strings.ToLower(name)]; !isSpelled || name == strings.ToLower(name) {
			p.spellings[strings.ToLower(name)] = name
		}
	}
	all := slices.Sorted(maps.Keys(p.entries))
	selected := slices.DeleteFunc(slices.Clone(all), func(name string) bool { return !j.selects(name) })
	results, err := j.each(ctx, selected, func(name string) []Result { return p.table(ctx, p.entries[name]) })
	if err == nil {
		results = append(results, p.removeStale(ctx)...)
	}
	return j.report(append(results, j.unmatched(all, "the database")...)), err
}

// existing is stored for a database that must be there.
func (j Job) existing(ctx context.Context) (map[string]Table, error) {
	entries, err := j.stored(ctx)
	if entries == nil && err == nil {
		return nil, sqlerr.New(sqlerr.InvalidSchemaName, "the metastore has no database %q", j.Database)
	}
	return entries, err
}

// pull is one run.
type pull struct {
	Job
	entries map[string]Table
	defined *definitions
	// spellings holds a name that the lake may have, by its lower case.
	spellings map[string]string
	naming    sync.Mutex
}

// localEntry returns an entry as a definition of the schema has it: with the case of its name, and with short locations.
func (j Job) localEntry(table Table) (tabledef.Entry, error) {
	entry, err := table.Entry()
	if spelled := table.Parameters[nameKey]; strings.EqualFold(spelled, entry.Name) {
		entry.Name = spelled
	}
	for _, location := range []*string{&entry.Location, &entry.Metadata} {
		*location = store.WithoutUser(j.Lake.own(*location))
		if rest, isInside := below(store.LocationOf(j.Lake.Store, j.Lake.Folder), *location); isInside && len(rest) > 1 && !strings.Contains(rest, ":/") {
			*location = rest[1:]
		}
	}
	return entry, err
}

func (p *pull) table(ctx context.Context, table Table) []Result {
	if base, isThere := p.entries[strings.ToLower(table.Parameters[nameKey])]; isThere && table.isDerivedFrom(base) && p.selects(base.Name) {
		return nil
	}
	result := Result{Table: table.Name, Format: table.format()}
	entry, err := p.localEntry(table)
	if spelled, isKnown := p.spellings[strings.ToLower(entry.Name)]; isKnown {
		entry.Name = spelled // or else the next push would find two names that differ only in case
	}
	if files := p.defined.byName[entry.Name]; sqlerr.Is(err, sqlerr.FeatureNotSupported) && (len(files) == 0 || !files[0].isOurs) {
		return []Result{result.noted(Skip, err.Error())}
	} else if err == nil {
		err = p.define(ctx, table, entry, &result)
	}
	return []Result{result.failed(err)}
}

func (p *pull) define(ctx context.Context, table Table, entry tabledef.Entry, result *Result) error {
	registered, _ := table.Entry()
	files := p.defined.byName[entry.Name]
	switch {
	case len(files) > 1:
		return sqlerr.New(sqlerr.DuplicateTable, "definitions %q and %q both give this name", files[0].key, files[1].key)
	case len(files) == 1 && !files[0].isOurs && !p.Adopt:
		return p.compareForeign(files[0], entry, registered, result)
	}
	if len(files) == 0 || entry.Metadata != "" && files[0].entry.Metadata == "" {
		isFound, err := p.isFoundByFolder(ctx, entry.Name, registered)
		if err != nil && len(files) == 0 && !p.Adopt {
			return err
		} else if isFound && p.Lake.owns(table) && !table.isCommittedTo() {
			entry.Metadata = "" // the entry follows the folder, so a definition that followed the entry would stop both
		}
	}
	if err := p.checkPartitions(ctx, table, registered); err != nil {
		return err
	}
	body, err := entry.Definition()
	if err != nil {
		return sqlerr.New(sqlerr.InvalidTableDefinition, "it cannot be written as a definition: %v", err)
	} else if !p.Lake.reaches(registered.Location) {
		result.Notes = append(result.Notes, "It lies outside the lake, and is served only below a root that --allow-root names.")
	}
	return p.write(ctx, files, entry, p.signed(body), result)
}

// isFoundByFolder reports whether the lake has the table already. It fails if a definition would hide another.
func (p *pull) isFoundByFolder(ctx context.Context, name string, registered tabledef.Entry) (bool, error) {
	if p.spellings[strings.ToLower(name)] == "" {
		return false, nil
	}
	table, err := p.Lake.Open(ctx, name)
	if err == nil && !table.Exists() {
		return false, nil
	}
	var found tabledef.Entry
	if err == nil {
		found, err = table.Entry(ctx)
	}
	if err != nil {
		// A definition may be just what the folder needs to be read.
		if p.leadsTo(tabledef.Entry{Format: registered.Format, Location: name}, registered) && store.Outage(err) == nil {
			return false, nil
		}
		return false, fmt.Errorf("the lake has a table of this name, which cannot be read: %w", err)
	}
	location := store.LocationOf(p.Lake.Store, found.Location)
	if found.Location = location; !p.leadsTo(found, registered) {
		return false, sqlerr.New(sqlerr.DuplicateTable, "the lake has another table of this name, in the format %s at %s", found.Format, location).
			WithHint("--adopt hides it behind a definition, and leaves its files alone.")
	}
	return true, nil
}

// checkPartitions refuses a table whose folders would give other rows than its entry does.
func (p *pull) checkPartitions(ctx context.Context, table Table, registered tabledef.Entry) error {
	partitions, err := ReadPartitions(ctx, p.Metastore, table)
	for _, partition := range partitions {
		rest, isInside := below(registered.Location, partition.Location)
		folders := strings.Split(strings.TrimPrefix(rest, "/"), "/")
		isPlain := isInside && len(folders) == len(partition.Values)
		for i := 0; i < len(folders) && isPlain; i++ {
			key, value, _ := strings.Cut(folders[i], "=")
			isPlain = strings.EqualFold(tabledef.UnescapePartition(key), table.PartitionKeys[i].Name) &&
				(p.Lake.owns(table) || hiveValues([]string{tabledef.UnescapePartition(value)})[0] == partition.Values[i])
		}
		if !isPlain {
			return sqlerr.Unsupported("its partition %s lies at %s, and a definition finds only key=value folders below the table's",
				partitionName(table.PartitionKeys, partition.Values), store.WithoutUser(partition.Location)).WithHint("serve --metastore reads such a table.")
		}
	}
	return err
}

// compareForeign is for a file that a person has written or edited.
func (p *pull) compareForeign(file definition, entry, registered tabledef.Entry, result *Result) error {
	if !p.leadsTo(file.entry, registered) {
		return sqlerr.New(sqlerr.DuplicateTable, "definition %q is invalid or of another table, and is not as a pull left it", file.key).
			WithHint("--adopt replaces that file.")
	}
	result.Action, result.Changes = Unchanged, entryDifferences(file.entry, entry, false)
	if len(result.Changes) > 0 {
		*result = result.noted(Foreign, fmt.Sprintf("Definition %q is not as a pull left it, and stays. --adopt replaces it.", file.key))
	}
	return nil
}

func (p *pull) write(ctx context.Context, files []definition, entry tabledef.Entry, data []byte, result *Result) (err error) {
	var key string
	put := p.Lake.Store.Put
	switch {
	case len(files) == 0:
		p.naming.Lock()
		key, put, result.Action = p.defined.freeKey(p.definitionsFolder(), entry.Name), p.Lake.Store.PutIfAbsent, Create
		p.naming.Unlock()
	case bytes.Equal(files[0].data, data):
		result.Action = Unchanged
		return nil
	default:
		key, result.Action, result.Changes = files[0].key, Update, entryDifferences(files[0].entry, entry, true)
		err = p.checkUnedited(ctx, files[0])
	}
	if err == nil {
		err = store.CheckLinks(p.Lake.Store, key)
	}
	if result.Changes = append(result.Changes, "write "+key); err != nil || p.DryRun {
		return err
	} else if err = put(ctx, key, data); errors.Is(err, fs.ErrExist) {
		return sqlerr.New(sqlerr.SerializationFailure, "another has made %q meanwhile", key)
	}
	return err
}

// checkUnedited looks again just before a write, since a run can be long.
func (p *pull) checkUnedited(ctx context.Context, file definition) error {
	now, err := p.readDefinition(ctx, store.Identity{Key: file.key})
	if err == nil && file.isOurs && now != nil && !now.isOurs {
		return sqlerr.New(sqlerr.SerializationFailure, "definition %q was edited meanwhile", file.key)
	}
	return err
}

func (p *pull) removeStale(ctx context.Context) (results []Result) {
	for name, files := range p.defined.byName {
		if _, isThere := p.entries[strings.ToLower(name)]; isThere || !p.selects(name) {
			continue
		}
		for _, file := range files {
			result := Result{Table: name, Action: Drop, Format: file.entry.Format, Changes: []string{"remove " + file.key}}
			switch {
			case !file.isOurs:
				continue
			case !p.Prune:
				result = Result{Table: name, Format: result.Format}.noted(Stale, "The metastore has no such table. --prune removes the definition.")
			case !p.DryRun:
				err := p.checkUnedited(ctx, file)
				if err == nil {
					err = p.Lake.Store.Remove(ctx, file.key)
				}
				result = result.failed(err)
			}
			results = append(results, result)
		}
	}
	return results
}
