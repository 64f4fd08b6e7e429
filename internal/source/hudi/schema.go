package hudi

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"

	"lancegate/internal/pgtypes"
	"lancegate/internal/source/hudi/internal/avroarrow"
	"lancegate/internal/source/hudi/internal/timeline"
	"lancegate/internal/source/parquet"
	"lancegate/internal/sqlerr"
	"lancegate/internal/tabledef"
)

// The properties of an Avro field in a table that Lancegate has made. They are part of the stored format.
const (
	declaredProperty = "lancegate:pg_type"
	defaultProperty  = "lancegate:default"
)

// schema is a table's columns at one point of its timeline, the meta columns first.
type schema struct {
	definition *tabledef.Table
	// fields has the types in which all files are read.
	fields []arrow.Field
	// avro is the text that the columns come from.
	avro string
	// evolution is nil unless columns may have been renamed.
	evolution *evolution
}

// onlyMoves reports whether an operation rewrites rows without changing them.
func onlyMoves(m *timeline.Metadata) bool {
	return slices.Contains([]string{"compact", "log_compact", "cluster"}, m.Operation)
}

// readSchema takes that of the newest commit. One that only moves rows may have been planned before the last change.
func (s *state) readSchema(ctx context.Context) (*schema, error) {
	var chosen *timeline.Metadata
	for _, commit := range slices.Backward(s.commits) {
		m, err := s.timeline.Metadata(ctx, commit)
		if err != nil {
			return nil, err
		} else if strings.Contains(m.Schema, `"fields"`) && (chosen == nil || !onlyMoves(m)) {
			if chosen = m; !onlyMoves(m) {
				break
			}
		}
	}
	chosen = cmp.Or(chosen, &timeline.Metadata{Schema: s.config.properties[schemaKey]})
	described, err := s.describe(chosen.Schema)
	if err == nil && chosen.Evolved != "" {
		described.evolution, err = s.readEvolution(ctx, chosen.Evolved)
	}
	return described, err
}

// describe takes "" for a table that has no columns of its own yet.
func (s *state) describe(avro string) (*schema, error) {
	record, err := avroarrow.Parse(cmp.Or(avro, `{"type":"record"}`))
	if err != nil {
		return nil, err
	}
	described := &schema{definition: &tabledef.Table{Name: s.Name, Format: tabledef.HudiFormat}, avro: avro}
	for _, name := range metaNames {
		described.add(arrow.Field{Name: name, Type: arrow.BinaryTypes.String}, tabledef.Column{IsComputed: true})
	}
	described.definition.Columns[commitTimeColumn].Stamp = s.config.stamp(s.Name.Table)
	for _, field := range record.Fields {
		if vector := record.Vectors[field.Name]; vector != nil {
			field.Type = vector
		}
		column := tabledef.Column{NotNull: !field.Nullable && s.config.properties[creatorKey] != ""}
		column.Default, _ = field.Metadata.GetValue(defaultProperty)
		column.Comment, _ = field.Metadata.GetValue("doc")
		if !slices.Contains(metaNames[:], field.Name) {
			described.add(field, column)
		}
	}
	described.addDropped(s.config)
	if len(described.fields) > tabledef.MaxColumns {
		return nil, sqlerr.New(sqlerr.TooManyColumns, "tables can have at most %d columns", tabledef.MaxColumns)
	}
	return described, nil
}

func (s *schema) add(field arrow.Field, column tabledef.Column) {
	if name, isDeclared := field.Metadata.GetValue(declaredProperty); isDeclared {
		// Another engine may have changed the column since.
		if declared, err := pgtypes.ParseName(name); err == nil && arrow.TypeEqual(writtenAs(declared), field.Type) {
			field.Type = declared.ArrowType()
		}
	}
	t := pgtypes.FromArrow(field)
	column.Name, column.TypeOID, column.TypeMod = field.Name, t.OID, t.Mod
	s.fields, s.definition.Columns = append(s.fields, field), append(s.definition.Columns, column)
}

// addDropped adds the partition columns that only the folders hold.
func (s *schema) addDropped(c *config) {
	if !c.isOn(dropKey) {
		return
	}
	created, err := avroarrow.Parse(c.properties[schemaKey])
	if err != nil {
		created = &avroarrow.Record{}
	}
	for _, name := range c.partitionFields() {
		field := arrow.Field{Name: name, Type: arrow.BinaryTypes.String}
		if at := parquet.Position(created.Fields, name); at >= 0 {
			field = created.Fields[at]
		}
		if parquet.Position(s.fields, name) < 0 {
			s.add(field, tabledef.Column{})
		}
	}
}

// position returns where among a file's fields a column is, or -1. The file was written at an instant.
func (s *schema) position(stored []arrow.Field, column int, instant string) (int, error) {
	name := s.fields[column].Name
	if s.evolution != nil && column >= metaColumns {
		var err error
		if name, err = s.evolution.nameAt(name, instant); name == "" {
			return -1, err
		}
	}
	return parquet.Position(stored, name), nil
}
