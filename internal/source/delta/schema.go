package delta

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"

	"lancegate/internal/source/fileset"
	"lancegate/internal/source/parquet"
	"lancegate/internal/sqlerr"
	"lancegate/internal/tabledef"
)

const (
	mappingVersion, featuresVersion = 2, 3

	mappingKey      = "delta.columnMapping.mode"
	physicalNameKey = "delta.columnMapping.physicalName"
	idKey           = "delta.columnMapping.id"
	typeChangesKey  = "delta.typeChanges"
)

// knownFeatures holds those of variants too, since only reading a column of that type is refused.
var knownFeatures = []string{
	"columnMapping", "deletionVectors", "timestampNtz", "v2Checkpoint", "vacuumProtocolCheck", "typeWidening", "typeWidening-preview",
	"variantType", "variantType-preview", "variantShredding", "variantShredding-preview",
}

func (p *protocol) check() error {
	if p.MinReaderVersion > featuresVersion {
		return sqlerr.Unsupported("Delta reader version %d is not supported", p.MinReaderVersion)
	} else if p.MinReaderVersion < 1 {
		return sqlerr.Corrupt("the Delta log gives no reader version")
	}
	for _, feature := range p.ReaderFeatures {
		if !slices.Contains(knownFeatures, feature) {
			return sqlerr.Unsupported("Delta reader feature %q is not supported", feature)
		}
	}
	return nil
}

// mappingMode returns "id", "name" or "none". The property counts only under a protocol that has the feature.
func mappingMode(p *protocol, m *metadata) (string, error) {
	mode := strings.ToLower(cmp.Or(m.Configuration[mappingKey], "none"))
	if p.MinReaderVersion != mappingVersion && !slices.Contains(p.ReaderFeatures, "columnMapping") {
		return "none", nil
	} else if mode != "none" && mode != "id" && mode != "name" {
		return "", sqlerr.Unsupported("Delta column mapping by %q is not supported", mode)
	}
	return mode, nil
}

// describe fills in what a version's protocol and metadata say of a table.
func describe(table *fileset.Table, p *protocol, m *metadata) error {
	if p == nil || m == nil {
		return sqlerr.Corrupt("the Delta log lacks the table's protocol or its metadata")
	} else if err := p.check(); err != nil {
		return err
	} else if provider := m.Format.Provider; provider != "" && !strings.EqualFold(provider, "parquet") {
		return sqlerr.Unsupported("Delta tables with files in %q are not supported", provider)
	}
	mode, err := mappingMode(p, m)
	if err != nil {
		return err
	}
	fields, err := tabledef.ParseSparkSchema([]byte(m.Schema))
	if err != nil && json.Valid([]byte(m.Schema)) && strings.Contains(err.Error(), "unknown type") {
		return sqlerr.Unsupported("the Delta table's schema is not supported: %v", err)
	} else if err != nil {
		return sqlerr.Corrupt("the Delta table's schema cannot be read: %v", err)
	}
	read := parquet.ArrowFields(fields)
	for i, field := range fields {
		column, err := columnOf(field, read[i], mode)
		if err != nil {
			return err
		} else if hasVariant(field.Type) {
			column.Unread = sqlerr.Unsupported("reading column %q, which holds variants, is not supported", field.Name)
		}
		table.Columns = append(table.Columns, column)
	}
	for _, name := range m.PartitionColumns {
		at := parquet.Position(read, name)
		if at < 0 {
			return sqlerr.Corrupt("the Delta table has no column for its partition column %q", name)
		}
		table.PartitionColumns = append(table.PartitionColumns, fields[at].Name)
	}
	table.Comment, table.IsMapped, table.Fields = m.Description, mode != "none", fields
	dropOwnMetadata(&tabledef.DataType{Fields: fields})
	table.DeclareVectors(m.Configuration)
	return nil
}

func columnOf(field tabledef.Field, read arrow.Field, mode string) (column fileset.Column, err error) {
	if column = fileset.ByName(read); mode != "none" {
		name, isNamed := field.Metadata[physicalNameKey].(string)
		id, hasID := field.Metadata[idKey].(float64)
		if !isNamed || mode == "id" && !hasID {
			return column, sqlerr.Corrupt("column %q of the Delta table is not mapped", field.Name)
		} else if column.Names[0] = name; mode == "id" {
			column.ID = int(id)
		}
	}
	if err := checkTypeChanges(field); err != nil {
		return column, err
	}
	column.Members, err = membersOf(field.Type, mode)
	return column, err
}

// membersOf returns nil for a type without a struct in it.
func membersOf(t tabledef.DataType, mode string) (members []fileset.Column, _ error) {
	for _, field := range t.Fields {
		member, err := columnOf(field, parquet.Nullable(field.Name, parquet.ArrowType(field.Type)), mode)
		if members = append(members, member); err != nil {
			return nil, err
		}
	}
	for _, inner := range innerTypes(&t)[len(t.Fields):] {
		member, err := fileset.ByName(parquet.Nullable("", parquet.ArrowType(*inner))), error(nil)
		if member.Members, err = membersOf(*inner, mode); err != nil {
			return nil, err
		}
		members = append(members, member)
	}
	if t.Fields == nil && !slices.ContainsFunc(members, func(member fileset.Column) bool { return member.Members != nil }) {
		return nil, nil
	}
	return members, nil
}

// innerTypes returns those of a struct's members, of a list's item, or of a map's key and value.
func innerTypes(t *tabledef.DataType) (inner []*tabledef.DataType) {
	for i := range t.Fields {
		inner = append(inner, &t.Fields[i].Type)
	}
	return slices.DeleteFunc(append(inner, t.Key, t.Element), func(t *tabledef.DataType) bool { return t == nil })
}

func hasVariant(t tabledef.DataType) bool {
	return t.Name == "variant" || slices.ContainsFunc(innerTypes(&t), func(inner *tabledef.DataType) bool { return hasVariant(*inner) })
}

// dropOwnMetadata removes what means nothing outside the log.
func dropOwnMetadata(t *tabledef.DataType) {
	for i := range t.Fields {
		field := &t.Fields[i]
		if maps.DeleteFunc(field.Metadata, func(key string, _ any) bool { return strings.HasPrefix(key, "delta.") }); len(field.Metadata) == 0 {
			field.Metadata = nil
		}
	}
	for _, inner := range innerTypes(t) {
		dropOwnMetadata(inner)
	}
}

// widenings holds the types that each may become. A cast refuses a value that does not fit a decimal.
var widenings = map[string]string{
	"byte": "short integer long double decimal", "short": "integer long double decimal", "integer": "long double decimal",
	"long": "decimal", "float": "double", "date": "timestamp_ntz", "decimal": "decimal",
}

func checkTypeChanges(field tabledef.Field) error {
	changes, _ := field.Metadata[typeChangesKey].([]any)
	for _, each := range changes {
		change, _ := each.(map[string]any)
		from, _, _ := strings.Cut(fmt.Sprint(change["fromType"]), "(")
		to, _, _ := strings.Cut(fmt.Sprint(change["toType"]), "(")
		if !slices.Contains(strings.Fields(widenings[from]), to) {
			return sqlerr.Unsupported("the change of column %q from %v to %v is not supported", field.Name, change["fromType"], change["toType"])
		}
	}
	return nil
}
