package metastoresync

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"lancegate/internal/sqlerr"
	"lancegate/internal/tabledef"
)

// Push makes the database's entries describe the schema's tables. A table's failure is in the report, and stops no other.
// An error means that the run was cut short, and the report then has what was done.
func (j Job) Push(ctx context.Context) (Report, error) {
	p, err := j.startPush(ctx)
	if err != nil {
		return j.report(nil), err
	}
	results, err := p.run(ctx)
	if err == nil {
		results = append(results, p.unmatched(p.known(results), "the lake")...)
	}
	return p.report(results), err
}

// Diff writes nothing. It reports what a push with Prune would do, and the metastore's tables that the lake lacks.
func (j Job) Diff(ctx context.Context) (Report, error) {
	asked := j
	j.DryRun, j.Prune, j.Adopt = true, true, false
	p, err := j.startPush(ctx)
	if err != nil {
		return j.report(nil), err
	}
	results, err := p.run(ctx)
	if err != nil {
		return p.report(results), err
	}
	for name, table := range p.entries {
		if _, isClaimed := p.claimed.Load(name); !isClaimed && !j.Lake.owns(table) && j.selects(name) {
			results = append(results, p.lacking(table))
		}
	}
	return p.report(append(results, asked.unmatched(p.known(results), "the lake or the database")...)), nil
}

// push is one run.
type push struct {
	writer
	entries map[string]Table
	// spellings holds the names that may be tables of the lake, by their lower case.
	spellings map[string][]string
	// claimed holds the names of the entries that stand for a table of the lake, or may do so.
	claimed     sync.Map
	definitions func() (*definitions, error)
}

func (j Job) startPush(ctx context.Context) (*push, error) {
	if err := j.Check(); err != nil {
		return nil, err
	}
	j.Database = strings.ToLower(j.Database)
	// The metastore comes first. An entry that a concurrent push makes is then not taken for one whose table is gone.
	entries, err := j.stored(ctx)
	if err != nil {
		return nil, err
	}
	names, err := j.Lake.Names(ctx)
	if err != nil && (!j.Prune || !sqlerr.Is(err, sqlerr.InvalidSchemaName) || !slices.ContainsFunc(slices.Collect(maps.Values(entries)), j.Lake.owns)) {
		return nil, err
	}
	p := &push{writer: j.writer(ctx, j.Lake.owns, entries != nil), entries: entries, spellings: map[string][]string{}}
	for _, name := range names {
		p.spellings[strings.ToLower(name)] = append(p.spellings[strings.ToLower(name)], name)
	}
	p.definitions = sync.OnceValues(func() (*definitions, error) { return j.readDefinitions(ctx) })
	return p, nil
}

func (p *push) run(ctx context.Context) ([]Result, error) {
	names := slices.DeleteFunc(slices.Sorted(maps.Keys(p.spellings)), func(name string) bool { return !p.selects(name) })
	results, err := p.each(ctx, names, func(name string) []Result { return p.table(ctx, name) })
	if err != nil {
		return results, err
	}
	var gone []string
	for name, table := range p.entries {
		if _, isClaimed := p.claimed.Load(name); !isClaimed && p.Lake.owns(table) && p.selects(cmp.Or(table.Parameters[nameKey], name)) {
			gone = append(gone, name)
		}
	}
	removed, err := p.each(ctx, gone, func(name string) []Result { return []Result{p.remove(ctx, p.entries[name])} })
	return append(results, removed...), err
}

// known returns the names that a filter may have meant.
func (p *push) known(results []Result) (names []string) {
	for _, result := range results {
		names = append(names, result.Table)
	}
	return append(names, p.Exclude...)
}

// table pushes the one that has a name in lower case, under all the names that it is registered by.
func (p *push) table(ctx context.Context, name string) (results []Result) {
	targets, err := p.targets(ctx, name)
	if err != nil {
		return []Result{p.unregistered(name, err)}
	}
	for _, wanted := range targets {
		p.claimed.Store(wanted.Name, true)
		var stored *Table
		if listed, isListed := p.entries[wanted.Name]; isListed {
			stored = &listed
		}
		if wanted.lists != nil {
			results = append(results, p.applyWithLists(ctx, wanted, stored))
		} else {
			results = append(results, p.apply(ctx, wanted, stored))
		}
	}
	return results
}

// unregistered is for a table that cannot be described. Its entries stay as they are.
func (p *push) unregistered(name string, err error) Result {
	p.claimed.Store(name, true)
	for _, derived := range []string{name + readOptimizedSuffix, name + realtimeSuffix} {
		if strings.EqualFold(p.entries[derived].Parameters[nameKey], name) {
			p.claimed.Store(derived, true)
		}
	}
	result := Result{Table: name}
	stored, isStored := p.entries[name]
	if reason, isSkipped := errors.AsType[skipped](err); isSkipped && (!isStored || stored.format() != symlinkFormat) {
		return result.noted(Skip, string(reason))
	} else if isStored && !p.Lake.owns(stored) && sqlerr.Is(err, sqlerr.InsufficientPrivilege) {
		// A pull may have defined a table that lies where this run may not look.
		if defined, _ := p.definitions(); defined != nil && p.isDefinedAs(defined, stored) {
			return Result{Table: name, Action: Unchanged, Format: stored.format()}
		}
	}
	return result.failed(err)
}

// skipped is the reason why a table has no place in the metastore.
type skipped string

func (s skipped) Error() string { return string(s) }
func (s skipped) Unwrap() error { return sqlerr.Unsupported("%s", string(s)) }

// open returns nil if no spelling of a name is a table.
func (p *push) open(ctx context.Context, name string) (table LakeTable, spelled string, failure error) {
	for _, spelling := range p.spellings[name] {
		found, err := p.Lake.Open(ctx, spelling)
		if err == nil && !found.Exists() {
			continue
		} else if spelled != "" {
			return nil, "", sqlerr.New(sqlerr.DuplicateTable, "tables %q and %q have the same name in lower case", spelled, spelling).WithHint("Rename one of them.")
		}
		table, spelled, failure = found, spelling, err
	}
	return table, spelled, failure
}

func (p *push) targets(ctx context.Context, name string) (targets []target, _ error) {
	table, spelled, err := p.open(ctx, name)
	if table == nil || err != nil {
		return nil, err
	}
	entry, err := table.Entry(ctx)
	if err != nil {
		return nil, err
	}
	entry.Name = spelled
	if p.Symlinks != nil {
		wanted, err := p.symlinkTarget(ctx, table, entry)
		return []target{p.named(wanted, name)}, err
	}
	var partitions []tabledef.Partition
	if conventions[entry.Format].hasPartitions && len(entry.PartitionColumns) > 0 {
		found, err := table.Partitions(ctx)
		if err != nil {
			return nil, err
		}
		for _, partition := range found {
			partitions = append(partitions, tabledef.Partition{Values: partition.Values, Location: p.Lake.publish(partition.Location)})
		}
	}
	if entry.Location = p.Lake.publish(entry.Location); entry.Metadata != "" {
		entry.Metadata = p.Lake.publish(entry.Metadata)
	}
	var notes []string
	names := registeredNames(entry)
	for _, registered := range slices.Sorted(maps.Keys(names)) {
		if registered != name {
			if other, _, err := p.open(ctx, registered); other != nil || err != nil {
				notes = append(notes, fmt.Sprintf("It is not also registered as %s, since a table of the lake has that name.", registered))
				continue
			}
		}
		entry.IsReadOptimized = names[registered]
		wanted, err := register(entry, partitions)
		if err != nil {
			return nil, sqlerr.New(sqlerr.InvalidTableDefinition, "%v", err)
		}
		targets = append(targets, p.named(wanted, registered))
	}
	targets[0].notes = append(targets[0].notes, notes...)
	return targets, nil
}

func (p *push) named(wanted target, name string) target {
	if wanted.Database, wanted.Name = p.Database, name; wanted.Parameters != nil {
		wanted.Parameters[ownerKey] = p.Lake.owner()
	}
	return wanted
}

// lacking is for another's entry, of a name that the lake does not have.
func (p *push) lacking(table Table) Result {
	result := Result{Table: table.Name, Format: table.format()}
	entry, err := table.Entry()
	if err != nil {
		return result.noted(Skip, err.Error())
	} else if base, isThere := p.entries[strings.ToLower(table.Parameters[nameKey])]; isThere && table.isDerivedFrom(base) {
		return result.noted(Skip, "It is another name of "+base.Name+".")
	} else if !p.Lake.reaches(entry.Location) {
		return result.noted(Skip, "It is another's, and lies outside the lake and the allowed roots.")
	}
	return result.noted(Missing, "Only the metastore has it. A pull defines it in the lake.")
}
