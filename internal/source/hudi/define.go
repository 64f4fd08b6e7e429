package hudi

import (
	"crypto/rand"
	"encoding/json"
	"fmt"
	"hash/crc32"
	"maps"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"

	"lancegate/internal/expr"
	"lancegate/internal/pgtypes"
	"lancegate/internal/sqlerr"
	"lancegate/internal/tabledef"
)

// writtenAs returns the type of a column in the files, which Avro and Spark both have, or nil if there is none.
func writtenAs(t pgtypes.Type) arrow.DataType {
	switch stored := t.ArrowType(); {
	case t.IsArray() && !t.Elem().IsVector() && writtenAs(t.Elem()) != nil:
		return arrow.ListOf(writtenAs(t.Elem()))
	case t.Is(pgtypes.Vector):
		return arrow.ListOf(arrow.PrimitiveTypes.Float32)
	case t.Is(pgtypes.Int2):
		return arrow.PrimitiveTypes.Int32
	case t.Is(pgtypes.Timestamp):
		return arrow.FixedWidthTypes.Timestamp_us // since the hudi package cannot read Avro's local timestamps
	case slices.Contains([]arrow.Type{
		arrow.BOOL, arrow.INT32, arrow.INT64, arrow.FLOAT32, arrow.FLOAT64, arrow.STRING, arrow.BINARY, arrow.FIXED_SIZE_BINARY,
		arrow.DATE32, arrow.TIMESTAMP, arrow.DECIMAL128,
	}, stored.ID()):
		return stored
	}
	return nil
}

type avroObject = map[string]any

// avroType takes a type that writtenAs gives, and a name that is free for a fixed type.
func avroType(t arrow.DataType, name string) any {
	switch t := t.(type) {
	case *arrow.ListType:
		return avroObject{"type": "array", "items": []any{"null", avroType(t.Elem(), name)}}
	case *arrow.FixedSizeBinaryType:
		return avroObject{"type": "fixed", "name": name, "size": t.ByteWidth}
	case *arrow.Decimal128Type:
		size := int(math.Ceil((float64(t.Precision)*math.Log2(10) + 1) / 8))
		return avroObject{"type": "fixed", "name": name, "size": size, "logicalType": "decimal", "precision": t.Precision, "scale": t.Scale}
	case *arrow.Date32Type:
		return avroObject{"type": "int", "logicalType": "date"}
	case *arrow.TimestampType:
		return avroObject{"type": "long", "logicalType": "timestamp-micros"}
	}
	return map[arrow.Type]string{
		arrow.BOOL: "boolean", arrow.INT32: "int", arrow.INT64: "long", arrow.FLOAT32: "float", arrow.FLOAT64: "double", arrow.STRING: "string", arrow.BINARY: "bytes",
	}[t.ID()]
}

var avroName = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_]*$`)

// avroSchema describes some columns as a record.
func avroSchema(columns []tabledef.Column) (string, error) {
	fields := []any{}
	for _, column := range columns {
		t := expr.TypeOf(column)
		if _, err := t.ArrowField(column.Name, true); err != nil {
			return "", err
		} else if writtenAs(t) == nil {
			return "", sqlerr.Unsupported("a column of type %s is not supported in a Hudi table", t)
		}
		field := avroObject{"name": column.Name, "type": avroType(writtenAs(t), column.Name+"_fixed")}
		if !column.NotNull {
			field["type"], field["default"] = []any{"null", field["type"]}, nil
		}
		if pgtypes.FromArrow(arrow.Field{Type: writtenAs(t)}) != t {
			field[declaredProperty] = t.String()
		}
		for key, text := range map[string]string{defaultProperty: column.Default, "doc": column.Comment} {
			if text != "" {
				field[key] = text
			}
		}
		fields = append(fields, field)
	}
	text, err := json.Marshal(avroObject{"type": "record", "name": "row", "namespace": "lancegate", "fields": fields})
	return string(text), err
}

func checkColumns(columns []tabledef.Column) error {
	taken := map[string]bool{}
	for _, column := range columns {
		switch folded := strings.ToLower(column.Name); {
		case !avroName.MatchString(column.Name):
			return sqlerr.New(sqlerr.InvalidName, "%q cannot be the name of a column in a Hudi table", column.Name).
				WithHint("Avro allows ASCII letters, digits and underscores, and no digit first.")
		case strings.HasPrefix(folded, "_hoodie_"):
			return sqlerr.New(sqlerr.DuplicateColumn, "column name %q conflicts with Hudi's meta columns", column.Name).WithHint("Leave it out, or give it another name.")
		case taken[folded]:
			return sqlerr.New(sqlerr.DuplicateColumn, "column %q differs from another only in case, which Hudi ignores", column.Name)
		case column.Sequence != tabledef.Sequence{}:
			return sqlerr.Unsupported("serial and identity columns are not supported in a Hudi table")
		default:
			taken[folded] = true
		}
	}
	return nil
}

// optionNames gives Hudi's property for each of our own options, and for those of Spark's CREATE TABLE.
var optionNames = map[string]string{tabledef.PartitionOption: partitionKey, "record_key": recordKeyKey, "primarykey": recordKeyKey, "type": typeKey}

// fixedProperties holds what all our tables have. An option may repeat one, but not change it.
var fixedProperties = properties{
	versionKey: "8", "hoodie.table.initial.version": "8", typeKey: "COPY_ON_WRITE", "hoodie.table.base.file.format": "PARQUET",
	"hoodie.timeline.layout.version": "2", timelineKey: "timeline", historyKey: "history", "hoodie.archivelog.folder": "history", timeZoneKey: "UTC",
	hiveStyleKey: "true", urlEncodeKey: "true", dropKey: "false",
	mergeModeKey: "COMMIT_TIME_ORDERING", payloadKey: commitTimePayload, strategyKey: "ce9acb64-bde0-424c-9b91-f6ebba25356d",
}

// newProperties describes a new table, with the options of its WITH.
func newProperties(name string, columns []tabledef.Column, options map[string]string) (properties, error) {
	avro, err := avroSchema(columns)
	if err != nil {
		return nil, err
	}
	p := maps.Clone(fixedProperties)
	p[nameKey], p[schemaKey], p[creatorKey] = name, avro, rand.Text()
	p["hoodie.table.checksum"] = strconv.FormatUint(uint64(crc32.ChecksumIEEE(fmt.Appendf(nil, ".%s", name))), 10)
	for _, option := range slices.Sorted(maps.Keys(options)) {
		if err := p.applyOption(option, options[option], &tabledef.Table{Columns: columns}); err != nil {
			return nil, err
		}
	}
	switch partitions, keys := len(p.names(partitionKey)), len(p.names(recordKeyKey)); {
	case partitions == 0:
		p[generatorKey] = "NON_PARTITION"
	case partitions == 1 && keys <= 1:
		p[generatorKey] = "SIMPLE"
	default:
		p[generatorKey] = "COMPLEX"
	}
	chosen, err := chosenMode(allFields, options)
	chosen.store(p)
	return p, err
}

func (p properties) applyOption(option, value string, table *tabledef.Table) error {
	key := option
	if own := optionNames[strings.ToLower(option)]; own != "" {
		key = own
	}
	switch fixed, isFixed := fixedProperties[key]; {
	case isModeOption(key), isFixed && (strings.EqualFold(value, fixed) || key == typeKey && strings.EqualFold(value, "cow")):
		return nil
	case isFixed:
		return sqlerr.Unsupported("writing a Hudi table with %s=%s is not supported", key, value).WithHint("Lancegate writes tables with %s=%s.", key, fixed)
	case key != partitionKey && key != recordKeyKey:
		return errOption(option)
	case p[key] != "":
		return sqlerr.New(sqlerr.InvalidParameterValue, "parameter %q specified more than once", key)
	}
	fields := properties{key: value}.names(key)
	for i, field := range fields {
		if at := table.Position(field); at < 0 {
			return sqlerr.New(sqlerr.UndefinedColumn, "column %q named in %s does not exist", field, option)
		} else if slices.Contains(fields[:i], field) {
			return sqlerr.New(sqlerr.DuplicateColumn, "column %q appears twice in %s", field, option)
		} else if t := expr.TypeOf(table.Columns[at]); !namesFolders(t) {
			return sqlerr.Unsupported("a column of type %s in %s is not supported", t, option).WithHint("Use text, an integer, a date or a boolean.")
		}
	}
	if len(fields) > maxPartitionDepth {
		return sqlerr.New(sqlerr.TooManyColumns, "%s can name at most %d columns", option, maxPartitionDepth)
	} else if len(fields) > 0 {
		p[key] = strings.Join(fields, ",")
	}
	return nil
}

func errOption(option string) error {
	return sqlerr.New(sqlerr.InvalidParameterValue, "unrecognized parameter %q", option).
		WithHint("A Hudi table takes %s, and when it is made also %s and record_key.", modeOption, tabledef.PartitionOption)
}
