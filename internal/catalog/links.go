package catalog

import (
	"cmp"
	"context"
	"maps"

	"lancegate/internal/tabledef"
)

// Link notes between which tables a foreign key runs.
func (d *Draft) Link(ctx context.Context, id string, child, parent tabledef.Name) error {
	return d.Apply(ctx, func(ctx context.Context, s *State) error {
		s.Links[id] = tabledef.Link{Child: child, Parent: parent}
		return cmp.Or(s.checkUsed(ctx, child), s.checkUsed(ctx, parent))
	})
}

// Unlink forgets a foreign key.
func (d *Draft) Unlink(ctx context.Context, id string) error {
	return d.Apply(ctx, func(_ context.Context, s *State) error {
		delete(s.Links, id)
		return nil
	})
}

// unlinkTable forgets the foreign keys from and to a table.
func (s *State) unlinkTable(name tabledef.Name) {
	maps.DeleteFunc(s.Links, func(_ string, link tabledef.Link) bool { return link.Child == name || link.Parent == name })
}

func (s *State) renameInLinks(from, to tabledef.Name) {
	for id, link := range s.Links {
		if link.Child == from {
			link.Child = to
		}
		if link.Parent == from {
			link.Parent = to
		}
		s.Links[id] = link
	}
}
