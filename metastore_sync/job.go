package metastoresync

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"lancegate/internal/sqlerr"
	"lancegate/internal/store"
	"lancegate/internal/tabledef"
)

// Job pairs one schema of a lake with one database of a metastore. It keeps nothing between runs.
type Job struct {
	Lake      Lake
	Metastore Metastore
	Database  string
	// Include and Exclude hold patterns for path.Match, in any case. Without any to include, all tables are.
	Include, Exclude []string
	// DryRun reports what would change, and writes nothing.
	DryRun bool
	// Prune removes the entries, partitions and definitions that are the job's own and have lost their counterpart.
	Prune bool
	// Adopt takes over the entries and definitions of others that are in the way.
	Adopt bool
	// Symlinks makes Push register lists of files, and not the tables' folders. It may be nil.
	Symlinks *Symlinks
	// Parallel is how many tables are worked on at once. Below 1, it is 1.
	Parallel int
}

// Lake is one schema of a lake.
type Lake struct {
	Store store.Store
	// Folder is the schema's key, and empty for the root.
	Folder string
	// Alias is the location under which other engines reach the lake's root, if that is not the gateway's.
	Alias string
	// Names returns those that may be tables. It fails with SQLSTATE 3F000 if there is no such schema.
	Names func(ctx context.Context) ([]string, error)
	// Open may run concurrently.
	Open func(ctx context.Context, name string) (LakeTable, error)
}

// LakeTable is one state of a table. Its locations are keys of the store.
type LakeTable interface {
	// Exists is false if the name was no table's.
	Exists() bool
	Entry(ctx context.Context) (tabledef.Entry, error)
	Partitions(ctx context.Context) ([]tabledef.Partition, error)
}

// publish returns where other engines find a key.
func (l Lake) publish(key string) string {
	location := store.LocationOf(l.Store, key)
	if l.Alias == "" {
		return location
	}
	return moved(location, store.LocationOf(l.Store, ""), l.Alias)
}

// own undoes publish, but for giving a location and not a key.
func (l Lake) own(location string) string {
	if l.Alias == "" {
		return location
	}
	return moved(location, l.Alias, store.LocationOf(l.Store, ""))
}

// reaches reports whether a metastore's location is in the lake or in another root that is allowed.
func (l Lake) reaches(location string) bool {
	_, err := store.Resolve(l.Store, "", l.own(location))
	return err == nil
}

// owner is what the entries that are kept in step with the schema say of it.
func (l Lake) owner() string { return plain(l.publish(l.Folder)) }

func (l Lake) owns(t Table) bool { return t.Parameters[ownerKey] == l.owner() }

// Check reports a setting with which no run can work.
func (j Job) Check() error {
	for _, pattern := range slices.Concat(j.Include, j.Exclude) {
		if _, err := path.Match(pattern, ""); err != nil || pattern == "" {
			return fmt.Errorf("%q is not a pattern of names, such as sales_*", pattern)
		}
	}
	if alias := j.Lake.Alias; alias != "" && !strings.HasPrefix(plain(alias), "/") && !strings.Contains(alias, "://") {
		return errors.New("the location under which others reach the lake must be a URI or an absolute path")
	}
	return checkDatabase(j.Database)
}

func checkDatabase(name string) error {
	if name == "" || name[0] == '.' || strings.ContainsFunc(name, func(r rune) bool { return r <= ' ' || r == '/' || r == '@' }) {
		return fmt.Errorf("%.100q cannot be the name of a database", name)
	}
	return nil
}

func matchesAny(patterns []string, name string) bool {
	return slices.ContainsFunc(patterns, func(pattern string) bool {
		isMatch, _ := path.Match(strings.ToLower(pattern), strings.ToLower(name))
		return isMatch
	})
}

func (j Job) selects(name string) bool {
	return (len(j.Include) == 0 || matchesAny(j.Include, name)) && !matchesAny(j.Exclude, name)
}

// unmatched returns a failure for each table that is asked for by its very name, and is not among some.
func (j Job) unmatched(names []string, where string) (results []Result) {
	for _, pattern := range j.Include {
		if !strings.ContainsAny(pattern, `*?[\`) && !j.Prune && !slices.ContainsFunc(names, func(name string) bool { return strings.EqualFold(name, pattern) }) {
			results = append(results, Result{Table: pattern}.failed(sqlerr.New(sqlerr.UndefinedTable, "there is no such table in %s", where)))
		}
	}
	return results
}

// stored returns the database's tables by name, or nil if there is no such database.
func (j Job) stored(ctx context.Context) (map[string]Table, error) {
	tables, err := j.Metastore.Tables(ctx, j.Database)
	if errors.Is(err, ErrNotFound) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	byName := make(map[string]Table, len(tables))
	for _, table := range tables {
		byName[strings.ToLower(table.Name)] = table
	}
	return byName, nil
}

// maxOutages is how many tables in a row may find the metastore or the store away, before a run gives up on the rest.
const maxOutages = 3

// each does some work for every name, whichever fail. If it is cut short, it returns the results so far and the cause.
func (j Job) each(ctx context.Context, names []string, work func(name string) []Result) ([]Result, error) {
	var (
		next, outages atomic.Int64
		outage        atomic.Pointer[error]
		workers       sync.WaitGroup
		results       = make([][]Result, len(names))
	)
	for range max(j.Parallel, 1) {
		workers.Go(func() {
			for i := next.Add(1) - 1; i < int64(len(names)) && ctx.Err() == nil && outage.Load() == nil; i = next.Add(1) - 1 {
				if err := sqlerr.Guard(func() error { results[i] = work(names[i]); return nil }); err != nil {
					results[i] = []Result{Result{Table: names[i]}.failed(err)}
				}
				at := slices.IndexFunc(results[i], func(r Result) bool { return errors.Is(r.cause, ErrUnreachable) || store.Outage(r.cause) != nil })
				if at < 0 {
					outages.Store(0)
				} else if outages.Add(1) >= maxOutages {
					outage.Store(new(fmt.Errorf("the run was given up: %w", results[i][at].cause)))
				}
			}
		})
	}
	workers.Wait()
	return slices.Concat(results...), cmp.Or(ctx.Err(), *cmp.Or(outage.Load(), new(error)))
}
