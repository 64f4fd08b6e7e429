package catalog

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"
	"unicode"

	"lancegate/internal/parallel"
	"lancegate/internal/store"
	"lancegate/internal/tabledef"
)

// Outcome is what drafting did about a table or a definition.
type Outcome string

// The outcomes.
const (
	Created   Outcome = "created"
	Updated   Outcome = "updated"
	Unchanged Outcome = "unchanged"
	// Kept is that of a definition which someone has written or edited.
	Kept Outcome = "kept"
	// Stale is that of a drafted definition whose table was not found. It stays.
	Stale  Outcome = "stale"
	Failed Outcome = "failed"
)

// Drafted reports on one definition file, or on a folder that got none.
type Drafted struct {
	Outcome Outcome
	// Any of these may be empty after a failure.
	File, Table, Format, Folder string
	Failure                     error
}

// DraftDefinitions gives each table below the lake's root a definition there, unless it has one. It rewrites
// only files that are exactly as it left them, and deletes none. With isDryRun it writes nothing.
func (c *Catalog) DraftDefinitions(ctx context.Context, isDryRun bool) ([]Drafted, error) {
	state, err := c.current(ctx)
	if err != nil {
		return nil, err
	}
	d := &drafter{explorer: explorer{State: state, declared: map[string][]*declaration{}}, isDryRun: isDryRun, taken: map[string]bool{}}
	if d.defined, err = state.definitionsIn(store.Fresh(ctx), ""); err != nil {
		return nil, err
	}
	for _, declared := range d.defined.all {
		if d.taken[strings.ToLower(stemOf(declared.file))] = true; declared.failure == nil {
			d.declared[declared.Location] = append(d.declared[declared.Location], declared)
		}
	}
	ctx = store.AllowStale(ctx)
	found, err := d.explore(ctx)
	if err != nil {
		return nil, err
	}
	reports, err := d.plan(ctx, found)
	if err == nil {
		err = parallel.Requests(ctx, len(reports), requestsAtOnce, func(ctx context.Context, i int) error {
			if report := &reports[i]; report.Outcome != Failed {
				if report.Outcome, report.Failure = d.draft(ctx, *report); report.Failure != nil {
					report.Outcome = Failed
				}
			}
			return store.Outage(reports[i].Failure)
		})
	}
	if err != nil {
		return nil, err
	}
	slices.SortStableFunc(reports, func(a, b Drafted) int { return strings.Compare(a.File, b.File) })
	return reports, nil
}

type drafter struct {
	explorer
	isDryRun bool
	defined  *definitions
	// taken holds, in lower case, the names of the definition files and of those to come.
	taken map[string]bool
	// inRoot holds the names in the lake's root.
	inRoot map[string]bool
}

// plan gives each definition the format that was found in its folder, and each other table a name and the outcome Created.
func (d *drafter) plan(ctx context.Context, found []finding) (reports []Drafted, _ error) {
	entries, err := d.catalog.lake.List(ctx, "")
	if err != nil {
		return nil, err
	}
	d.inRoot = map[string]bool{}
	for _, entry := range entries {
		d.inRoot[entry.Name] = true
	}
	formats := map[string]string{}
	for _, table := range found {
		formats[table.folder] = table.format
		if table.failure != nil {
			reports = append(reports, Drafted{Outcome: Failed, Folder: table.folder, Failure: table.failure})
		} else if d.declared[table.folder] != nil {
			continue
		} else if name, err := d.nameFor(ctx, table.folder); err != nil {
			return nil, err
		} else if name != "" {
			file := tabledef.DefinitionsFolder + "/" + name + tabledef.DefinitionSuffix
			reports = append(reports, Drafted{Outcome: Created, File: file, Table: name, Format: table.format, Folder: table.folder})
		}
	}
	for _, declared := range d.defined.all {
		report := Drafted{File: declared.file, Table: declared.Name, Format: formats[declared.Location], Folder: declared.Location, Failure: declared.failure}
		if winner := d.defined.byName[declared.Name]; winner != nil {
			report.Failure = cmp.Or(report.Failure, winner.failure)
		}
		if report.Failure != nil {
			report.Outcome = Failed
		}
		reports = append(reports, report)
	}
	return reports, nil
}

// nameFor returns the folder's name, or if that is taken one with more of its path, or with a number.
// It returns "" on meeting a definition that cannot be read, which may well be this table's.
func (d *drafter) nameFor(ctx context.Context, folder string) (string, error) {
	parts := strings.Split(strings.TrimSuffix(folder, lanceSuffix), "/")
	for name, folders := range d.Folders {
		if slices.Contains(folders, folder) {
			parts = []string{name.Schema, name.Table}
		}
	}
	for attempt := 1; ; attempt++ {
		suffix := ""
		if attempt > len(parts) {
			suffix = fmt.Sprint("_", attempt-len(parts)+1)
		}
		name := asTableName(strings.Join(parts[max(len(parts)-attempt, 0):], "_"), suffix)
		if declared := d.defined.byName[name]; declared != nil && declared.failure != nil {
			return "", nil //nolint:nilerr // the definition has a report of its own
		}
		if isFree, err := d.isFree(ctx, name, folder); isFree || err != nil {
			d.taken[strings.ToLower(name)] = true
			return name, err
		}
	}
}

// isFree reports whether a name means nothing yet, or the table in a folder. Most need no request.
func (d *drafter) isFree(ctx context.Context, name, folder string) (bool, error) {
	qualified := tabledef.Name{Schema: d.catalog.root, Table: name}
	isRival := func(other string) bool { return other != folder && d.inRoot[other] }
	if d.taken[strings.ToLower(name)] || d.Views[qualified] != nil || d.defined.byName[name] != nil {
		return false, nil
	} else if d.Folders[qualified] == nil && !slices.ContainsFunc(foldersIn("", name), isRival) {
		return true, nil
	}
	holder, exists, err := d.locate(ctx, qualified, inLake)
	return err == nil && (!exists || holder.Table.Folder == folder), cmp.Or(ctx.Err(), store.Outage(err))
}

// asTableName also makes a name fit for a file that lakeFS does not take for hidden.
func asTableName(text, suffix string) string {
	text = strings.Map(func(r rune) rune {
		if r == '@' || r == unicode.ReplacementChar || unicode.IsControl(r) {
			return '_'
		}
		return r
	}, text)
	text = cmp.Or(strings.TrimLeft(text, "_."), "table")
	return strings.ToValidUTF8(text[:min(len(text), tabledef.MaxNameBytes-len(suffix))], "") + suffix
}

func (d *drafter) draft(ctx context.Context, planned Drafted) (Outcome, error) {
	if planned.Outcome == Created {
		text, err := d.textFor(ctx, planned)
		if err == nil && !d.isDryRun {
			err = d.catalog.lake.PutIfAbsent(ctx, planned.File, text)
		}
		if errors.Is(err, fs.ErrExist) {
			return Kept, nil
		}
		return Created, err
	}
	// The table is read before the file, to leave an editor the least time to come between that and the write.
	var (
		text    []byte
		failure error
	)
	if planned.Format != "" {
		text, failure = d.textFor(ctx, planned)
	}
	switch old, err := d.catalog.readBounded(store.Fresh(ctx), planned.File); {
	case err != nil || !isAsDrafted(old):
		return Kept, err
	case planned.Format == "":
		return Stale, nil
	case failure != nil || bytes.Equal(old, text):
		return Unchanged, failure
	case d.isDryRun:
		return Updated, nil
	}
	return Updated, d.catalog.lake.Put(ctx, planned.File, text)
}

// textFor opens only a Parquet table. The other formats hold their own columns, and their own newest state.
func (d *drafter) textFor(ctx context.Context, planned Drafted) ([]byte, error) {
	entry := tabledef.Entry{Format: planned.Format}
	if planned.Format == tabledef.ParquetFormat {
		place := d.catalog.at(tabledef.Name{Schema: d.catalog.root, Table: planned.Table}, planned.Folder)
		table, err := place.open(ctx, formatNamed(planned.Format), "")
		if !table.Exists() {
			return nil, cmp.Or(err, errors.New("its files are gone"))
		} else if entry, err = table.Entry(ctx); err != nil {
			return nil, err
		}
	}
	if entry.Name, entry.Location = planned.Table, planned.Folder; strings.Contains(entry.Location, ":") {
		entry.Location = "./" + entry.Location // which cannot be taken for a URI
	}
	body, err := entry.Definition()
	return append(draftHeader(body), body...), err
}

// draftHeader is part of the stored format.
func draftHeader(body []byte) []byte {
	sum := sha256.Sum256(body)
	return fmt.Appendf(nil, "# lancegate tables draft keeps this file up to date until it is edited. Checksum %x\n", sum[:8])
}

func isAsDrafted(text []byte) bool {
	_, body, _ := bytes.Cut(text, []byte("\n"))
	return bytes.HasPrefix(text, draftHeader(body))
}
