package write

import (
	"context"
	"fmt"
	"slices"
	"time"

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
	case source.Definition().Format == tabledef.HudiFormat:
		return lance.Location{}, errHudiWrite(name)
	case !isStored:
		return lance.Location{}, errNotA(name, "table")
	case found.Table != name.Table:
		return lance.Location{}, sqlerr.New(sqlerr.WrongObjectType, "%q is an earlier version of a table", name.Table)
	}
	return table.Location, nil
}

// tableNames returns a name for all that may be a table, in order.
func (t *Transaction) tableNames(ctx context.Context) ([]tabledef.Name, error) {
	listed, err := t.View().List(ctx)
	slices.SortFunc(listed.Tables, tabledef.Name.Compare)
	return slices.Compact(listed.Tables), err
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
		if names, err = t.tableNames(ctx); err != nil {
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
	u := &upkeep{Upkeep: command, report: report}
	for _, name := range names {
		if definition, _ := t.Definition(ctx, name); definition != nil && definition.Format == tabledef.HudiFormat {
			continue
		}
		location, err := t.locate(ctx, name)
		if err == nil {
			err = u.run(ctx, location)
		}
		switch code := codeOf(err); {
		case err == nil, command.Tables == nil && (code == sqlerr.UndefinedTable || code == sqlerr.WrongObjectType):
		case command.Tables == nil && (code == sqlerr.FeatureNotSupported || code == sqlerr.DataCorrupted):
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
	report Report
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
			counted(done.Fragments, "fragment"), counted(done.CopiedRows, "row"), done.NewFragments, counted(done.IndexedRows, "row"))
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
		loans, err := location.FindLoans(ctx, record.Root)
		if err != nil {
			return fmt.Errorf("looking for its clones: %w", err)
		}
		u.lake, u.options = location.Table.Lake, lance.VacuumOptions{VersionAge: u.VersionAge, OrphanAge: u.OrphanAge, DryRun: u.DryRun, Loans: loans}
	}
	removed, err := location.Vacuum(ctx, u.options)
	if removed.Versions+removed.Files > 0 || err == nil && (u.Verbose || u.DryRun) {
		u.notice("table %q: %s %s and %s, %s in all", location.Name.Table, map[bool]string{false: "removed", true: "would remove"}[u.DryRun],
			counted(removed.Versions, "version"), counted(removed.Files, "file"), counted(int(removed.Bytes), "byte"))
	}
	return err
}

func counted(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprint(n, " ", noun)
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

// History implements system.Lake.
func (v *view) History(ctx context.Context, name tabledef.Name) (tabledef.History, error) {
	state, err := v.state(ctx, name.Schema)
	if err != nil {
		return nil, err
	} else if state.Views[name] != nil {
		return nil, errNotA(name, "table")
	}
	location, exists, err := state.Locate(ctx, name)
	if !exists || err != nil {
		return nil, err
	} else if isHudi, err := location.IsHudi(ctx); !isHudi {
		return location, err
	}
	source, err := v.openHudi(ctx, name)
	if source == nil {
		return nil, err
	}
	return source, nil
}
