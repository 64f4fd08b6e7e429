package write

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/dustin/go-humanize/english"

	"lancegate/internal/catalog"
	"lancegate/internal/catalog/record"
	"lancegate/internal/catalog/system"
	"lancegate/internal/plan"
	"lancegate/internal/source/lance"
	"lancegate/internal/sqlerr"
	"lancegate/internal/store"
	"lancegate/internal/tabledef"
)

// riskyOrphanAge is below the time that an ordinary load or index build may take.
const riskyOrphanAge = time.Hour

// Report sends a message of some severity to the client.
type Report func(severity string, message *sqlerr.Error)

// locate returns where a table is, for the statements that work on its committed versions.
func (t *Transaction) locate(ctx context.Context, name tabledef.Name) (lance.Location, error) {
	source, err := t.Open(ctx, name)
	if err != nil {
		return lance.Location{}, err
	}
	table, isStored := source.(*lance.Source)
	switch found := source.Definition().Name; {
	case system.IsSchema(found.Schema):
		return lance.Location{}, errSystemCatalog(name)
	case isOtherFormat(source.Definition()):
		return lance.Location{}, errNotTaken(source.Definition())
	case !isStored:
		return lance.Location{}, errNotA(name, "table")
	case found.Table != name.Table:
		return lance.Location{}, sqlerr.New(sqlerr.WrongObjectType, "%q is an earlier version of a table", name.Table)
	}
	return table.Location, cmp.Or(t.mayWrite(table.Location.Name), table.Location.Fixed)
}

// keptTables returns, in order, the Lance tables that lie in the lake and can be written. A metastore's are others' to keep.
func (t *Transaction) keptTables(ctx context.Context) (names []tabledef.Name, _ error) {
	for _, schema := range []string{system.Public, system.Temporary} {
		state, err := t.state(ctx, schema)
		var listed system.Contents
		if state != nil {
			listed, err = state.ListOwn(ctx)
		}
		for i := 0; i < len(listed.Tables) && err == nil; i++ {
			var place catalog.Place
			if place, _, err = state.Locate(ctx, listed.Tables[i]); place.Format == tabledef.LanceFormat && place.IsKept() && t.mayWrite(listed.Tables[i]) == nil {
				names = append(names, listed.Tables[i])
			}
			err = store.Outage(err)
		}
		if err != nil {
			return nil, err
		}
	}
	slices.SortFunc(names, tabledef.Name.Compare)
	return names, ctx.Err()
}

// Upkeep runs OPTIMIZE or VACUUM, which commit by themselves, in a transaction that has changed nothing.
// On the whole lake it passes over a table that it cannot read or write.
func (t *Transaction) Upkeep(ctx context.Context, command *plan.Upkeep, report Report) (err error) {
	if command.Vacuum && !command.DryRun {
		if err := t.Catalog.Tidy(ctx); err != nil {
			t.warnUntidy(err)
		}
		t.StartStatement()
	}
	names := command.Tables
	if names == nil {
		if names, err = t.keptTables(ctx); err != nil {
			return err
		}
	}
	for _, name := range command.Tables {
		if _, err := t.locate(ctx, name); err != nil {
			return err
		}
	}
	if command.Vacuum && !command.DryRun && command.OrphanAge < riskyOrphanAge {
		report("WARNING", sqlerr.New(sqlerr.Warning, "removing orphans this young damages a table if a write to it is under way"))
	}
	u := &upkeep{Upkeep: command, transaction: t, report: report}
	for _, name := range names {
		location, err := t.locate(ctx, name)
		if err == nil {
			err = u.run(ctx, location)
		}
		switch code := codeOf(err); {
		case err == nil, command.Tables == nil && (code == sqlerr.UndefinedTable || code == sqlerr.WrongObjectType):
		case command.Tables == nil && (code == sqlerr.FeatureNotSupported || code == sqlerr.DataCorrupted || code == sqlerr.UndefinedFile):
			report("WARNING", sqlerr.New(code, "skipping %q: %v", name, err))
		default:
			return err
		}
	}
	return nil
}

func codeOf(err error) sqlerr.Code {
	if err == nil {
		return sqlerr.SuccessfulCompletion
	}
	return sqlerr.From(err).Code
}

// upkeep is one statement's way through its tables.
type upkeep struct {
	*plan.Upkeep
	transaction *Transaction
	report      Report
	// options holds the loans of lake, which is nil before the first VACUUM.
	options lance.VacuumOptions
	lake    store.Store
}

func (u *upkeep) run(ctx context.Context, location lance.Location) (err error) {
	if u.Optimize {
		err = u.optimize(ctx, location)
	}
	if u.Vacuum && err == nil {
		err = u.vacuum(ctx, location)
	}
	if err != nil {
		return fmt.Errorf("table %q: %w", location.Name.Table, err)
	}
	return nil
}

func (u *upkeep) notice(format string, args ...any) {
	u.report("NOTICE", sqlerr.New(sqlerr.SuccessfulCompletion, format, args...))
}

func (u *upkeep) optimize(ctx context.Context, location lance.Location) error {
	name := location.Name.Table
	done, err := location.Optimize(BuildingOn(ctx, location.Name), u.Full)
	if done.Commits() > 0 || u.Verbose && err == nil {
		u.notice("table %q: rewrote %s with %s as %d, and indexed %s", name,
			english.Plural(done.Fragments, "fragment", ""), english.Plural(done.CopiedRows, "row", ""), done.NewFragments, english.Plural(done.IndexedRows, "row", ""))
	}
	if done.Unwritable != nil {
		u.report("WARNING", sqlerr.New(sqlerr.Warning, "table %q was not compacted: %v", name, done.Unwritable))
	}
	for _, index := range done.Obstructing {
		message := sqlerr.New(sqlerr.Warning, "fragments of table %q were not compacted, because index %q cannot follow their rows", name, index).
			WithHint("Compact them with the program that built the index, or with OPTIMIZE FULL.")
		if u.Full {
			message = sqlerr.New(sqlerr.Warning, "index %q no longer covers the compacted rows of table %q", index, name).
				WithHint("Bring it up to date with the program that built it.")
		}
		u.report("WARNING", message)
	}
	return err
}

func (u *upkeep) vacuum(ctx context.Context, location lance.Location) error {
	if u.lake != location.Table.Lake {
		loans, err := u.findLoans(ctx, location)
		if err != nil {
			return fmt.Errorf("looking for its clones: %w", err)
		}
		u.lake, u.options = location.Table.Lake, lance.VacuumOptions{VersionAge: u.VersionAge, OrphanAge: u.OrphanAge, DryRun: u.DryRun, Loans: loans}
	}
	removed, err := location.Vacuum(ctx, u.options)
	if removed.Versions+removed.Files > 0 || err == nil && (u.Verbose || u.DryRun) {
		u.notice("table %q: %s %s and %s, %s in all", location.Name.Table, map[bool]string{false: "removed", true: "would remove"}[u.DryRun],
			english.Plural(removed.Versions, "version", ""), english.Plural(removed.Files, "file", ""), english.Plural(int(removed.Bytes), "byte", ""))
	}
	return err
}

func (u *upkeep) findLoans(ctx context.Context, location lance.Location) (loans lance.Loans, _ error) {
	state, err := u.transaction.state(ctx, location.Name.Schema)
	if err != nil {
		return loans, err
	}
	defined, err := state.DefinedFolders(ctx)
	if err != nil {
		return loans, err
	}
	return location.FindLoans(ctx, record.Root, defined)
}

// Call runs a procedure, which takes effect at once, in a transaction that has changed nothing.
func (t *Transaction) Call(ctx context.Context, procedure plan.Procedure, args []string) error {
	name, err := tabledef.ParseName(args[0])
	if err != nil {
		return err
	}
	location, err := t.locate(ctx, name)
	if err != nil {
		return err
	}
	switch args = append(args, ""); procedure {
	case plan.Restore:
		if err := t.refuseLinked(ctx, location.Name); err != nil {
			return err
		}
		return location.Restore(ctx, args[1])
	case plan.DropTag:
		return location.Table.DropTag(ctx, args[1])
	default:
		return location.SetTag(ctx, args[1], args[2], procedure == plan.MoveTag)
	}
}
