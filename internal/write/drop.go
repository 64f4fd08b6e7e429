package write

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"lancegate/internal/catalog"
	"lancegate/internal/catalog/system"
	"lancegate/internal/plan"
	"lancegate/internal/sqlerr"
	"lancegate/internal/tabledef"
)

// Drop removes tables, views, indexes or schemas.
func (t *Transaction) Drop(ctx context.Context, command *plan.Drop, notify Notify) error {
	var relations []tabledef.Name
	for _, name := range command.Names {
		var (
			found   bool
			err     error
			missing = sqlerr.New(sqlerr.UndefinedTable, "%s %q does not exist", command.Kind, name)
		)
		switch command.Kind {
		case plan.IndexObject:
			missing.Code = sqlerr.UndefinedObject
			found, err = t.dropIndex(ctx, name, command.Cascade, notify)
		case plan.SchemaObject:
			missing.Code = sqlerr.InvalidSchemaName
			found, err = t.dropSchema(ctx, name.Table, command.Cascade, notify)
		default:
			if name, err = t.relationOfKind(ctx, name, command.Kind); !slices.Contains(relations, name) && name.Schema != "" {
				relations = append(relations, name)
			}
			found = name.Schema != ""
		}
		if err == nil && !found {
			err = tolerate(missing, command.IfExists, notify)
		}
		if err != nil {
			return err
		}
	}
	return t.dropRelations(ctx, relations, command.Cascade, notify)
}

func (t *Transaction) relationOfKind(ctx context.Context, name tabledef.Name, kind plan.ObjectKind) (tabledef.Name, error) {
	found, isView, err := t.relation(ctx, name)
	if found.Schema != "" && isView != (kind == plan.ViewObject) {
		err = errNotA(name, string(kind)).WithHint("Use DROP %[2]s to remove a %[1]s.", kindOf(isView), strings.ToUpper(string(kindOf(isView))))
	}
	return found, err
}

func kindOf(isView bool) plan.ObjectKind {
	if isView {
		return plan.ViewObject
	}
	return plan.TableObject
}

// dropRelations takes ones that exist, and that may depend on each other.
func (t *Transaction) dropRelations(ctx context.Context, names []tabledef.Name, cascade bool, notify Notify) error {
	if err := t.mayWrite(names...); err != nil {
		return err
	} else if err := t.cutLinksToDropped(ctx, names, cascade, notify); err != nil {
		return err
	}
	var losses []catalog.Loss
	for _, name := range names {
		_, isView, err := t.relation(ctx, name)
		if err == nil && isView {
			err = t.namesOf(name.Schema).DropView(ctx, name)
		} else if err == nil {
			err = t.namesOf(name.Schema).DropTable(ctx, name)
		}
		if err != nil {
			return err
		}
		t.unpin(name)
		t.touched = slices.DeleteFunc(t.touched, func(table *touchedTable) bool { return table.location.Name == name })
		t.hudi.touched = slices.DeleteFunc(t.hudi.touched, func(table *hudiTable) bool { return table.change.Definition().Name == name })
		losses = append(losses, catalog.Loss{Relation: name, Description: fmt.Sprint(kindOf(isView), " ", name.Table)})
	}
	return t.dropDependents(ctx, losses, cascade, notify)
}

func (t *Transaction) dropDependents(ctx context.Context, losses []catalog.Loss, cascade bool, notify Notify) error {
	asked := len(losses)
	for _, schema := range []string{system.Public, system.Temporary} {
		isConcerned := func(loss catalog.Loss) bool {
			return schema == system.Temporary || loss.Relation.Schema != system.Temporary
		}
		if t.namesOf(schema) == nil || !slices.ContainsFunc(losses, isConcerned) {
			continue
		}
		dropped, err := t.namesOf(schema).DropDependents(ctx, losses, cascade)
		if losses = append(losses, dropped...); err != nil {
			return err
		}
	}
	for _, loss := range losses[asked:] {
		if err := t.mayWrite(loss.Relation); err != nil {
			return err
		}
	}
	notifyCascade(losses[asked:], notify)
	return nil
}

func notifyCascade(dropped []catalog.Loss, notify Notify) {
	var lines []string
	for _, loss := range dropped {
		lines = append(lines, "drop cascades to "+loss.Description)
	}
	if len(lines) == 1 {
		notify(sqlerr.New(sqlerr.SuccessfulCompletion, "%s", lines[0]))
	} else if len(lines) > 1 {
		notify(sqlerr.New(sqlerr.SuccessfulCompletion, "drop cascades to %d other objects", len(lines)).WithDetail("%s", strings.Join(lines, "\n")))
	}
}
