package fileset

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/compute"

	"lancegate/internal/columnar"
	"lancegate/internal/pgtypes"
	"lancegate/internal/source/parquet"
	"lancegate/internal/sqlerr"
)

// Column is a column of a table, or a part of one, and the way to find it in a file.
type Column struct {
	arrow.Field
	// ID finds it among fields that have ids, unless it is parquet.NoID.
	ID int
	// Names find it otherwise. With AnyCase, so does one that differs only in case.
	Names   []string
	AnyCase bool
	// Members are those of a struct, the item of a list, or the key and the value of a map. Without them, members go by their names.
	Members []Column
	// Default is the value in files that lack the column. Nil stands for NULL.
	Default *pgtypes.Value
	// Unread, unless nil, is the error for reading the column, and Undefaulted that for a file that lacks it.
	Unread, Undefaulted error
}

// ByName returns a column that files know by its own name.
func ByName(field arrow.Field) Column {
	return Column{Field: field, ID: parquet.NoID, Names: []string{field.Name}, AnyCase: true}
}

// SeenAs returns the column's PostgreSQL type.
func (c *Column) SeenAs() pgtypes.Type { return pgtypes.FromArrow(c.Field) }

func hasIDs(stored []arrow.Field) bool {
	return slices.ContainsFunc(stored, func(field arrow.Field) bool { return parquet.FieldID(field) != parquet.NoID })
}

// position returns where among some stored fields the column is, or -1.
func (c *Column) position(stored []arrow.Field) int {
	if c.ID != parquet.NoID && hasIDs(stored) {
		return slices.IndexFunc(stored, func(field arrow.Field) bool { return parquet.FieldID(field) == c.ID })
	} else if c.AnyCase {
		return parquet.Position(stored, c.Names[0])
	}
	return slices.IndexFunc(stored, func(field arrow.Field) bool { return slices.Contains(c.Names, field.Name) })
}

// renamed returns a stored type with the names that the table gives the members of its structs, and others for those that it lacks.
func (c *Column) renamed(stored arrow.DataType) (_ arrow.DataType, err error) {
	if c.Members == nil || stored.ID() != c.Type.ID() && (c.Type.ID() != arrow.LIST || stored.ID() != arrow.FIXED_SIZE_LIST) {
		return stored, nil
	}
	inner := func(member int, field arrow.Field) arrow.Field {
		if t, failure := c.Members[member].renamed(field.Type); failure != nil {
			err = failure
		} else {
			field.Type = t
		}
		return field
	}
	switch t := stored.(type) {
	case *arrow.StructType:
		before, after := t.Fields(), t.Fields()
		for i := range after {
			after[i].Name = "\x00" + strconv.Itoa(i)
		}
		for i, member := range c.Members {
			if at := member.position(before); at >= 0 {
				after[at] = inner(i, before[at])
				after[at].Name = member.Name
			} else if member.Undefaulted != nil {
				err = member.Undefaulted
			}
		}
		stored = arrow.StructOf(after...)
	case *arrow.MapType:
		stored = arrow.MapOfFields(inner(0, t.KeyField()), inner(1, t.ItemField()))
	case *arrow.FixedSizeListType:
		stored = arrow.FixedSizeListOfField(t.Len(), inner(0, t.ElemField()))
	case *arrow.ListType:
		stored = arrow.ListOfField(inner(0, t.ElemField()))
	}
	return stored, err
}

// conform gives stored values the column's type.
func (c *Column) conform(ctx context.Context, values arrow.Array) (arrow.Array, error) {
	from := values.DataType()
	if c.Members != nil {
		named, err := c.renamed(from)
		if err != nil {
			return nil, err
		}
		values = columnar.Retype(values, named)
	} else if arrow.IsInteger(from.ID()) && c.Type.ID() == arrow.FLOAT64 {
		if _, err := compute.CastArray(ctx, values, compute.SafeCastOptions(c.Type)); err != nil {
			return nil, sqlerr.New(sqlerr.NumericValueOutOfRange, "a stored integer does not fit a double precision exactly")
		}
	}
	return parquet.Conform(ctx, values, c.Type)
}

// repeat returns a value so many times.
func (c *Column) repeat(v *pgtypes.Value, rows int) (arrow.Array, error) {
	if v == nil || v.Null {
		return columnar.Nulls(c.Type, rows), nil
	}
	builder := pgtypes.NewBuilder(c.Type, c.SeenAs())
	if err := builder.Append(*v); err != nil {
		return nil, err
	}
	return columnar.Take(builder.Finish(), make([]int32, rows), nil)
}

var partitionEnv = &pgtypes.Env{Zone: time.UTC}

// Parse reads a value of the column as folders and logs spell it. A timestamp without an offset is in UTC.
func (c *Column) Parse(text string) (v pgtypes.Value, err error) {
	t := c.SeenAs()
	switch {
	case t.Is(pgtypes.Bytea):
		return pgtypes.Value{Text: text}, nil
	case arrow.IsNested(c.Type.ID()):
		return v, sqlerr.Unsupported("partition column %q of type %s is not supported", c.Name, t)
	}
	if err = pgtypes.CheckEncoding(text); err == nil {
		if v, err = t.Info().Parse(text, partitionEnv); err == nil {
			v, err = t.Fit(v, false)
		}
	}
	if err != nil {
		return v, fmt.Errorf("partition column %q: %w", c.Name, err)
	}
	return v, nil
}
