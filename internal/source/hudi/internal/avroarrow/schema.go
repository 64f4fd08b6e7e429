// Package avroarrow maps Avro schemas to Arrow's, and decodes Avro records into columns.
package avroarrow

import (
	"encoding/json"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"

	"lancegate/internal/pgtypes"
	"lancegate/internal/sqlerr"
)

// Limits on a schema, whose named types can make a short text stand for a vast tree.
const (
	maxDepth = 64
	maxNodes = 100_000
	// maxFixedBytes bounds the room that one NULL takes.
	maxFixedBytes = 1 << 20
)

// Record is a parsed record schema. It never changes.
type Record struct {
	// Fields has the types of the decoded columns. A field's metadata holds the properties that start with "lancegate:".
	Fields []arrow.Field
	// Vectors holds the type of each field that Hudi declares a vector, and stores as bytes.
	Vectors map[string]*arrow.FixedSizeListType
	root    *node
}

// node is one Avro type. Its kind is Avro's name, or "union".
type node struct {
	kind     string
	arrow    arrow.DataType
	nullable bool
	children []*node
	symbols  []string
	size     int
	vector   *arrow.FixedSizeListType
}

type parser struct {
	named map[string]*node
	nodes int
}

// Parse reads the JSON of a record schema. Unlike Avro's libraries it ignores defaults, which Hudi's writers get wrong.
func Parse(text string) (*Record, error) {
	var tree any
	if err := json.Unmarshal([]byte(text), &tree); err != nil {
		return nil, errSchema(err.Error())
	}
	root, err := (&parser{named: map[string]*node{}}).parse(tree, "", 0)
	if err != nil {
		return nil, err
	} else if root.kind != "record" {
		return nil, errSchema("it is not a record")
	}
	record := &Record{Fields: root.arrow.(*arrow.StructType).Fields(), Vectors: map[string]*arrow.FixedSizeListType{}, root: root}
	for i, child := range root.children {
		if child.vector != nil {
			record.Vectors[record.Fields[i].Name] = child.vector
		}
	}
	return record, nil
}

func errSchema(cause string) error { return sqlerr.Corrupt("an Avro schema is not valid: %s", cause) }

var primitives = map[string]arrow.DataType{
	"null": arrow.Null, "boolean": arrow.FixedWidthTypes.Boolean, "int": arrow.PrimitiveTypes.Int32, "long": arrow.PrimitiveTypes.Int64,
	"float": arrow.PrimitiveTypes.Float32, "double": arrow.PrimitiveTypes.Float64, "bytes": arrow.BinaryTypes.Binary, "string": arrow.BinaryTypes.String,
}

var logicalTypes = map[[2]string]arrow.DataType{
	{"int", "date"}:                    arrow.FixedWidthTypes.Date32,
	{"int", "time-millis"}:             arrow.FixedWidthTypes.Time32ms,
	{"long", "time-micros"}:            arrow.FixedWidthTypes.Time64us,
	{"long", "timestamp-millis"}:       arrow.FixedWidthTypes.Timestamp_ms,
	{"long", "timestamp-micros"}:       arrow.FixedWidthTypes.Timestamp_us,
	{"long", "timestamp-nanos"}:        arrow.FixedWidthTypes.Timestamp_ns,
	{"long", "local-timestamp-millis"}: &arrow.TimestampType{Unit: arrow.Millisecond},
	{"long", "local-timestamp-micros"}: &arrow.TimestampType{Unit: arrow.Microsecond},
	{"long", "local-timestamp-nanos"}:  &arrow.TimestampType{Unit: arrow.Nanosecond},
}

type object map[string]any

func (o object) text(key string) string { text, _ := o[key].(string); return text }

func (o object) number(key string) int {
	n, _ := o[key].(float64)
	return int(min(max(n, -1), 1<<30))
}

func (o object) list(key string) []any { items, _ := o[key].([]any); return items }

func (p *parser) parse(tree any, namespace string, depth int) (*node, error) {
	if p.nodes++; depth > maxDepth || p.nodes > maxNodes {
		return nil, sqlerr.Unsupported("an Avro schema that is recursive, or this large, is not supported")
	}
	switch tree := tree.(type) {
	case string:
		if t := primitives[tree]; t != nil {
			return &node{kind: tree, arrow: t, nullable: tree == "null"}, nil
		}
		return p.reference(tree, namespace, depth)
	case []any:
		return p.union(tree, namespace, depth)
	case map[string]any:
		return p.complex(tree, namespace, depth)
	}
	return nil, errSchema("a type is missing")
}

func (p *parser) reference(name, namespace string, depth int) (*node, error) {
	for _, full := range []string{namespace + "." + name, name, "." + name} {
		if found, isNamed := p.named[full]; isNamed && found == nil {
			return p.parse(nil, "", maxDepth+1)
		} else if isNamed {
			return found, p.count(found, depth)
		}
	}
	return nil, errSchema("type " + name + " is not defined")
}

// count holds a type that is used again to the limits.
func (p *parser) count(n *node, depth int) error {
	_, err := p.parse("null", "", depth)
	for i := 0; i < len(n.children) && err == nil; i++ {
		err = p.count(n.children[i], depth+1)
	}
	return err
}

func (p *parser) union(branches []any, namespace string, depth int) (*node, error) {
	n := &node{kind: "union", arrow: arrow.Null}
	for _, branch := range branches {
		child, err := p.parse(branch, namespace, depth+1)
		switch {
		case err != nil:
			return nil, err
		case child.kind == "null":
			n.nullable = true
		case n.arrow != arrow.Null:
			return nil, sqlerr.Unsupported("an Avro union of several types is not supported")
		default:
			n.arrow, n.vector = child.arrow, child.vector
		}
		n.children = append(n.children, child)
	}
	return n, nil
}

func (p *parser) complex(o object, namespace string, depth int) (n *node, err error) {
	kind, name := o.text("type"), o.text("name")
	if own, isSet := o["namespace"].(string); isSet {
		namespace = own
	}
	if dot := strings.LastIndexByte(name, '.'); dot >= 0 {
		namespace, name = name[:dot], name[dot+1:]
	}
	n = &node{kind: kind}
	switch kind {
	case "record":
		p.named[namespace+"."+name] = nil
		err = p.record(n, o.list("fields"), namespace, depth)
	case "enum":
		n.arrow = arrow.BinaryTypes.String
		for _, symbol := range o.list("symbols") {
			text, _ := symbol.(string)
			n.symbols = append(n.symbols, text)
		}
	case "fixed":
		if n.size = o.number("size"); n.size < 1 || n.size > maxFixedBytes {
			return nil, errSchema("a fixed type has no valid size")
		}
		n.arrow = &arrow.FixedSizeBinaryType{ByteWidth: n.size}
	case "array", "map":
		return p.collection(n, o, namespace, depth)
	default:
		if n, err = p.parse(o["type"], namespace, depth+1); err != nil || primitives[kind] == nil {
			return n, err
		}
	}
	if err == nil {
		err = n.applyLogicalType(o)
	}
	if primitives[kind] == nil {
		p.named[namespace+"."+name] = n
	}
	return n, err
}

func (p *parser) collection(n *node, o object, namespace string, depth int) (*node, error) {
	item, err := p.parse(o[map[string]string{"array": "items", "map": "values"}[n.kind]], namespace, depth+1)
	if err != nil {
		return nil, err
	} else if n.children, n.arrow = []*node{item}, arrow.ListOf(item.arrow); n.kind == "map" {
		n.arrow = arrow.MapOf(arrow.BinaryTypes.String, item.arrow)
	}
	return n, nil
}

func (p *parser) record(n *node, members []any, namespace string, depth int) error {
	var fields []arrow.Field
	isTaken := map[string]bool{"": true}
	for _, member := range members {
		described, _ := member.(map[string]any)
		child, err := p.parse(described["type"], namespace, depth+1)
		if err != nil {
			return err
		}
		field, own := arrow.Field{Name: object(described).text("name"), Type: child.arrow, Nullable: child.nullable || depth > 0}, map[string]string{}
		if isTaken[field.Name] || pgtypes.CheckEncoding(field.Name) != nil {
			return errSchema("a field has no name of its own")
		}
		for key := range described {
			if strings.HasPrefix(key, "lancegate:") || key == "doc" && depth == 0 {
				own[key] = object(described).text(key)
			}
		}
		if len(own) > 0 {
			field.Metadata = arrow.MetadataFrom(own)
		}
		fields, n.children, isTaken[field.Name] = append(fields, field), append(n.children, child), true
	}
	n.arrow = arrow.StructOf(fields...)
	return nil
}

func (n *node) applyLogicalType(o object) error {
	switch logical := o.text("logicalType"); {
	case logical == "decimal" && (n.kind == "bytes" || n.kind == "fixed"):
		precision, scale := int32(o.number("precision")), int32(o.number("scale"))
		if precision < 1 || precision > 38 || scale < 0 || scale > precision {
			return sqlerr.Unsupported("an Avro decimal of precision %d and scale %d is not supported", precision, scale)
		}
		n.arrow = &arrow.Decimal128Type{Precision: precision, Scale: scale}
	case logical == "vector" && n.kind == "fixed":
		items := map[string]arrow.DataType{"": primitives["float"], "FLOAT": primitives["float"], "DOUBLE": primitives["double"], "INT8": arrow.PrimitiveTypes.Int8}
		item, isKnown := items[o.text("elementType")].(arrow.FixedWidthDataType)
		if !isKnown || item.Bytes()*o.number("dimension") != n.size {
			return sqlerr.Unsupported("a Hudi vector of %d %s in %d bytes is not supported", o.number("dimension"), o.text("elementType"), n.size)
		}
		n.vector = arrow.FixedSizeListOf(int32(o.number("dimension")), item)
	case logicalTypes[[2]string{n.kind, logical}] != nil:
		n.arrow = logicalTypes[[2]string{n.kind, logical}]
	}
	return nil
}
