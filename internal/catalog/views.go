package catalog

import (
	"context"
	"maps"
	"slices"
	"strings"

	"lancegate/internal/catalog/system"
	"lancegate/internal/expr"
	"lancegate/internal/sqlerr"
	"lancegate/internal/tabledef"
)

const cascadeHint = "Use DROP ... CASCADE to drop the dependent objects too."

// PutView adds a view, or with replace takes the place of any that has its name.
func (d *Draft) PutView(ctx context.Context, name tabledef.Name, view *tabledef.View, replace bool) error {
	return d.Apply(ctx, func(ctx context.Context, s *State) (err error) {
		stored := view
		if old := s.Views[name]; replace && old != nil {
			stored, err = replacement(old, view)
		} else {
			err = s.checkNew(ctx, name)
		}
		for i := 0; i < len(view.Uses) && err == nil; i++ {
			err = s.checkUsed(ctx, view.Uses[i].Relation)
		}
		s.place(name)
		s.Views[name] = stored
		s.declare(name.Schema)
		return err
	})
}

// checkUsed passes over the relations of other catalogs.
func (s *State) checkUsed(ctx context.Context, name tabledef.Name) error {
	if system.IsSchema(name.Schema) || s.catalog.root == system.Temporary && name.Schema != system.Temporary {
		return nil
	} else if strings.Contains(name.Schema, "/") {
		return sqlerr.Unsupported("a view of branch %q, whose name holds a slash, is not supported", name.Schema)
	}
	exists, err := s.Exists(ctx, name)
	if table, cursor := splitCursor(name); !exists && err == nil && cursor != "" {
		exists, err = s.Exists(ctx, table)
	}
	if !exists && err == nil {
		return errConcurrent("relation %q was dropped or renamed", name.Table)
	}
	return err
}

// replacement may only add columns, so that the views on top still hold. It keeps the comments.
func replacement(old, view *tabledef.View) (*tabledef.View, error) {
	if len(view.Columns) < len(old.Columns) {
		return nil, sqlerr.New(sqlerr.InvalidTableDefinition, "cannot drop columns from view")
	}
	view = view.Clone()
	view.Comment = old.Comment
	for i, was := range old.Columns {
		now := &view.Columns[i]
		if now.Comment = was.Comment; now.Name != was.Name {
			return nil, sqlerr.New(sqlerr.InvalidTableDefinition, "cannot change name of view column %q to %q", was.Name, now.Name)
		} else if *now != was {
			return nil, sqlerr.New(sqlerr.InvalidTableDefinition, "cannot change data type of view column %q", was.Name)
		}
	}
	return view, nil
}

func errViewGone(name tabledef.Name) error {
	return errConcurrent("view %q was dropped or renamed", name.Table)
}

// ChangeView lets a function change a copy of a view that exists.
func (d *Draft) ChangeView(ctx context.Context, name tabledef.Name, change func(view *tabledef.View) error) error {
	return d.Apply(ctx, func(_ context.Context, s *State) error {
		if s.Views[name] == nil {
			return errViewGone(name)
		}
		s.Views[name] = s.Views[name].Clone()
		return change(s.Views[name])
	})
}

// RenameView gives a view that exists another name, which may be in another schema.
func (d *Draft) RenameView(ctx context.Context, from, to tabledef.Name) error {
	return d.Apply(ctx, func(ctx context.Context, s *State) error {
		if s.Views[from] == nil {
			return errViewGone(from)
		}
		err := s.checkNew(ctx, to)
		s.place(to)
		s.Views[to] = s.Views[from]
		delete(s.Views, from)
		s.declare(to.Schema)
		return err
	})
}

// DropView removes a view, if it still exists.
func (d *Draft) DropView(ctx context.Context, name tabledef.Name) error {
	return d.Apply(ctx, func(_ context.Context, s *State) error {
		delete(s.Views, name)
		return nil
	})
}

// reads reports whether a use is of a relation or of one of its earlier versions.
func reads(use tabledef.Use, relation tabledef.Name) bool {
	table, _ := splitCursor(use.Relation)
	return use.Relation == relation || table == relation
}

// changeUses lets a function change each use of a relation, in a copy of its view.
func (s *State) changeUses(relation tabledef.Name, change func(view *tabledef.View, use int)) {
	for name, view := range s.Views {
		for i, use := range view.Uses {
			if reads(use, relation) {
				s.Views[name] = s.Views[name].Clone()
				change(s.Views[name], i)
			}
		}
	}
}

// FollowRename is the edit that keeps what depends on a relation attached to it. The relation may be of another catalog.
func FollowRename(from, to tabledef.Name) Edit {
	return func(_ context.Context, s *State) error {
		s.changeUses(from, func(view *tabledef.View, at int) {
			use := &view.Uses[at]
			use.Relation = tabledef.Name{Schema: to.Schema, Table: to.Table + strings.TrimPrefix(use.Relation.Table, from.Table)}
			text := expr.Identifier(use.Relation.Schema) + "." + expr.Identifier(use.Relation.Table)
			growth := len(text) - (use.End - use.Start)
			view.Query, use.End = view.Query[:use.Start]+text+view.Query[use.End:], use.End+growth
			for i := at + 1; i < len(view.Uses); i++ {
				view.Uses[i].Start, view.Uses[i].End = view.Uses[i].Start+growth, view.Uses[i].End+growth
			}
		})
		return nil
	}
}

// FollowColumn is FollowRename for a column. An earlier version of a table keeps its names.
func FollowColumn(relation tabledef.Name, from, to string) Edit {
	return func(_ context.Context, s *State) error {
		s.changeUses(relation, func(view *tabledef.View, at int) {
			for i, column := range view.Uses[at].Columns {
				if column.Current() == from && !column.Unread && view.Uses[at].Relation == relation {
					view.Uses[at].Columns[i].Now = to
				}
			}
		})
		return nil
	}
}

// Loss is a relation that is dropped, or one of its columns.
type Loss struct {
	Relation tabledef.Name
	Column   string
	// Description names it in an error.
	Description string
}

func (l Loss) breaks(use tabledef.Use) bool {
	if l.Column == "" {
		return reads(use, l.Relation)
	}
	return use.Relation == l.Relation && slices.ContainsFunc(use.Columns, func(c tabledef.UsedColumn) bool { return c.Current() == l.Column && !c.Unread })
}

// dropDependents returns the views that it drops.
func (s *State) dropDependents(losses []Loss, cascade bool) (dropped []Loss, _ error) {
	names := slices.SortedFunc(maps.Keys(s.Views), tabledef.Name.Compare)
	for pending := slices.Clone(losses); len(pending) > 0; pending = pending[1:] {
		for _, name := range names {
			if s.Views[name] == nil || !slices.ContainsFunc(s.Views[name].Uses, pending[0].breaks) {
				continue
			} else if !cascade {
				return nil, sqlerr.New(sqlerr.DependentObjectsStillExist, "cannot drop %s because other objects depend on it", pending[0].Description).
					WithDetail("view %s depends on %s", name.Table, pending[0].Description).WithHint(cascadeHint)
			}
			delete(s.Views, name)
			loss := Loss{Relation: name, Description: "view " + name.Table}
			dropped, pending = append(dropped, loss), append(pending, loss)
		}
	}
	return dropped, nil
}

// DropDependents refuses losses that would break a view, or with cascade drops those views and returns them.
// The losses may be of another catalog.
func (d *Draft) DropDependents(ctx context.Context, losses []Loss, cascade bool) ([]Loss, error) {
	state, err := d.State(ctx)
	if err != nil {
		return nil, err
	}
	dropped, err := state.clone().dropDependents(losses, cascade)
	if err != nil {
		return nil, err
	}
	return dropped, d.Apply(ctx, func(_ context.Context, s *State) error {
		_, err := s.dropDependents(losses, cascade)
		return err
	})
}
