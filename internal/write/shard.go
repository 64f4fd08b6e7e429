package write

import (
	"context"
	"slices"

	"lancegate/internal/catalog/system"
	"lancegate/internal/source/lance"
	"lancegate/internal/sqlerr"
	"lancegate/internal/tabledef"
	"lancegate/pushdown"
)

// AnyColumn leaves it to a table which index divides it.
const AnyColumn = lance.AnyColumn

// Sharding limits what a session's queries see of the lake's tables. The zero value limits nothing.
type Sharding struct {
	Shard lance.Shard
	// Tables is nil for all. A name without a schema stands for that name in every schema.
	Tables []tabledef.Name
}

// IsOn reports whether a shard is set.
func (s *Sharding) IsOn() bool { return s != nil && s.Shard.Of > 0 }

func (s *Sharding) appliesTo(table tabledef.Name) bool {
	return s.IsOn() && !system.IsSchema(table.Schema) && table.Schema != system.Temporary &&
		(s.Tables == nil || slices.Contains(s.Tables, table) || slices.Contains(s.Tables, tabledef.Name{Table: table.Table}))
}

// Limit returns the shard's part of a source, by an index on a column if it has one.
func (s *Sharding) Limit(ctx context.Context, source pushdown.Source, column int) (pushdown.Source, error) {
	name := source.Definition().Name
	if !s.appliesTo(name) {
		return source, nil
	}
	table, isStored := source.(*lance.Source)
	if !isStored {
		return nil, sqlerr.Unsupported("%q is not a Lance table, and cannot be divided into shards", name.Table).
			WithHint("List the tables to divide in lancegate.shard_tables; the others are then read whole.")
	}
	return table.Limited(ctx, s.Shard, column)
}

// Prewarming makes a new result of Transaction.View load only the shard's part of a table.
func (s *Sharding) Prewarming(lake system.Lake) system.Lake {
	lake.(*view).sharding = s
	return lake
}

func versioned(source pushdown.Source) (*lance.Source, error) {
	table, isStored := source.(*lance.Source)
	if !isStored {
		return nil, errNotA(source.Definition().Name, "Lance table")
	}
	return table, nil
}

// Stamp implements searchrel.Versions.
func (*Sharding) Stamp(source pushdown.Source) (string, error) {
	table, err := versioned(source)
	if err != nil {
		return "", err
	}
	return table.Stamp()
}

// At implements searchrel.Versions.
func (*Sharding) At(ctx context.Context, source pushdown.Source, cursor string) (pushdown.Source, error) {
	table, err := versioned(source)
	if err != nil {
		return nil, err
	}
	return table.Sibling(ctx, cursor)
}
