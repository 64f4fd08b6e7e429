package lance

import (
	"context"
	"maps"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"lancegate/internal/expr"
	"lancegate/internal/pgtypes"
	"lancegate/internal/tabledef"
	"lancegate/lancefmt/file"
	"lancegate/lancefmt/table"
)

const (
	// commentKey holds a comment in the metadata of a field or of the schema.
	commentKey  = "comment"
	onCommitKey = "lancegate:on_commit"
)

// redefine follows a change of the draft's fields. Keys that remain keep their claims.
func (c *Change) redefine() {
	old, claimed := c.Definition, c.claimed
	c.Definition, c.claimed = define(c.location.Name, c.draft.Fields()), nil
	c.Definition.Comment = c.draft.Metadata(commentKey)
	for _, key := range c.Definition.Keys {
		if at := slices.IndexFunc(old.Keys, func(other tabledef.Key) bool { return other.Name == key.Name }); at >= 0 {
			c.claimed = append(c.claimed, claimed[at])
		} else {
			c.claimed = append(c.claimed, map[KeyHash]struct{}{})
		}
		c.draft.OnRebase, c.draft.Claims = c.checkClaims, c.claims
	}
}

// alterField lets a function change a copy of a column's field. With exclusive, any commit by a rival is a conflict.
func (c *Change) alterField(column int, exclusive bool, change func(field *file.Field)) error {
	fields, field := slices.Clone(c.draft.Fields()), *c.draft.Fields()[column]
	field.Metadata = map[string]string{}
	maps.Copy(field.Metadata, fields[column].Metadata)
	change(&field)
	fields[column] = &field
	defer c.redefine()
	return c.draft.Alter(fields, exclusive)
}

// Rename changes only what the table is called here. Its name is the catalog's to keep.
func (c *Change) Rename(name tabledef.Name) {
	c.location.Name = name
	c.redefine()
}

// RenameColumn keeps the column's id, and so its values, rules and indexes.
func (c *Change) RenameColumn(column int, name string) error {
	if err := checkColumnName(name); err != nil {
		return err
	}
	return c.alterField(column, false, func(field *file.Field) { field.Name = name })
}

// Comment sets the comment of a column, or for -1 of the table. "" removes it.
func (c *Change) Comment(column int, comment string) error {
	if column < 0 {
		c.draft.SetMetadata(commentKey, comment)
		c.redefine()
		return nil
	}
	return c.alterField(column, false, func(field *file.Field) {
		if field.Metadata[commentKey] = comment; comment == "" {
			delete(field.Metadata, commentKey)
		}
	})
}

// SetOnCommit marks a temporary table.
func (c *Change) SetOnCommit(action tabledef.OnCommit) {
	c.draft.SetMetadata(onCommitKey, string(action))
}

// OnCommit returns that mark.
func (c *Change) OnCommit() tabledef.OnCommit {
	return tabledef.OnCommit(c.draft.Metadata(onCommitKey))
}

// DropColumn removes a column, with the keys and indexes that need it. seen is the latest preview.
func (c *Change) DropColumn(ctx context.Context, seen *Source, column int) error {
	defer c.redefine()
	return c.draft.DropField(ctx, seen.snapshot, c.draft.Fields()[column].ID)
}

// AddColumn appends a column that is NULL in every row. One that must not be needs FillColumn.
func (c *Change) AddColumn(column tabledef.Column) error {
	fields, err := newFields([]tabledef.Column{column}, tabledef.Rules{})
	if err != nil {
		return err
	}
	defer c.redefine()
	return c.draft.AddField(fields[0])
}

// FillColumn gives each row a value in the column that was just added. seen is the preview from before that.
func (c *Change) FillColumn(ctx context.Context, seen *Source, next func() (pgtypes.Value, error)) error {
	column := len(c.Definition.Columns) - 1
	field := c.draft.Fields()[column]
	builder := pgtypes.NewBuilder(field.Type, expr.TypeOf(c.Definition.Columns[column]))
	for _, fragment := range seen.snapshot.Fragments {
		values, err := fillValues(ctx, fragment, builder, next)
		if err == nil {
			err = c.draft.Fill(ctx, fragment, field, values)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// fillValues takes one value for each live row. A deleted row repeats that of a neighbour, since it may not be NULL.
func fillValues(ctx context.Context, fragment *table.Fragment, builder *pgtypes.Builder, next func() (pgtypes.Value, error)) (func(int) (arrow.Array, error), error) {
	const batchBytes = 1 << 20
	deleted, err := fragment.Deleted(ctx)
	var (
		value         pgtypes.Value
		isHeld, isNew bool
	)
	return func(offset int) (_ arrow.Array, err error) {
		for bytes := 0; offset < fragment.Rows && bytes < batchBytes && err == nil; offset++ {
			isLive := deleted == nil || !deleted.Contains(uint32(offset))
			if !isHeld || isLive && !isNew {
				value, err = next()
				isHeld, isNew = true, true
			}
			if isNew = isNew && !isLive; err == nil {
				err, bytes = builder.Append(value), bytes+value.Size()+pgtypes.ValueOverhead
			}
		}
		if err != nil {
			return nil, err
		}
		return builder.Finish(), ctx.Err()
	}, err
}
