package hms

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/apache/thrift/lib/go/thrift"
)

// object is a Thrift struct by field number. It holds the fields that we do not know too, so that an update keeps them.
// A value is a bool, int8, int16, int32, int64, float64, string, thrift.Tuuid, object, sequence or mapping.
type object map[int16]any

// sequence is a list or a set.
type sequence struct {
	kind, element thrift.TType
	items         []any
}

// mapping is a map, whose keys may be lists.
type mapping struct {
	key, value thrift.TType
	pairs      [][2]any
}

// A field that is absent, or of another type, reads as empty.

func (o object) text(id int16) string {
	text, _ := o[id].(string)
	return text
}

func (o object) child(id int16) object {
	child, _ := o[id].(object)
	return child
}

func itemsOf[T any](value any) []T {
	list, _ := value.(sequence)
	items := make([]T, 0, len(list.items))
	for _, item := range list.items {
		if typed, ok := item.(T); ok {
			items = append(items, typed)
		}
	}
	return items
}

func (o object) properties(id int16) map[string]string {
	stored, _ := o[id].(mapping)
	properties := make(map[string]string, len(stored.pairs))
	for _, pair := range stored.pairs {
		key, _ := pair[0].(string)
		properties[key], _ = pair[1].(string)
	}
	return properties
}

// with returns a copy that has other values in some fields. A nil value removes its field.
func (o object) with(changes object) object {
	changed := make(object, len(o)+len(changes))
	maps.Copy(changed, o)
	maps.Copy(changed, changes)
	maps.DeleteFunc(changed, func(_ int16, value any) bool { return value == nil })
	return changed
}

func listOf[T string | int32 | object](items []T) sequence {
	list := sequence{kind: thrift.LIST, element: typeOf(*new(T)), items: make([]any, len(items))}
	for i, item := range items {
		list.items[i] = item
	}
	return list
}

func mappingOf(properties map[string]string) mapping {
	made := mapping{key: thrift.STRING, value: thrift.STRING}
	for _, key := range slices.Sorted(maps.Keys(properties)) {
		made.pairs = append(made.pairs, [2]any{key, properties[key]})
	}
	return made
}

func typeOf(value any) thrift.TType {
	switch value := value.(type) {
	case bool:
		return thrift.BOOL
	case int8:
		return thrift.BYTE
	case int16:
		return thrift.I16
	case int32:
		return thrift.I32
	case int64:
		return thrift.I64
	case float64:
		return thrift.DOUBLE
	case string:
		return thrift.STRING
	case thrift.Tuuid:
		return thrift.UUID
	case sequence:
		return value.kind
	case mapping:
		return thrift.MAP
	}
	return thrift.STRUCT
}

// encode writes to a protocol over memory, which cannot fail. The binary protocol marks no ends but that of a struct.
func encode(ctx context.Context, p *thrift.TBinaryProtocol, value any) {
	switch value := value.(type) {
	case bool:
		_ = p.WriteBool(ctx, value)
	case int8:
		_ = p.WriteByte(ctx, value)
	case int16:
		_ = p.WriteI16(ctx, value)
	case int32:
		_ = p.WriteI32(ctx, value)
	case int64:
		_ = p.WriteI64(ctx, value)
	case float64:
		_ = p.WriteDouble(ctx, value)
	case string:
		_ = p.WriteString(ctx, value)
	case thrift.Tuuid:
		_ = p.WriteUUID(ctx, value)
	case sequence:
		_ = p.WriteListBegin(ctx, value.element, len(value.items))
		for _, item := range value.items {
			encode(ctx, p, item)
		}
	case mapping:
		_ = p.WriteMapBegin(ctx, value.key, value.value, len(value.pairs))
		for _, pair := range value.pairs {
			encode(ctx, p, pair[0])
			encode(ctx, p, pair[1])
		}
	case object:
		for _, id := range slices.Sorted(maps.Keys(value)) {
			_ = p.WriteFieldBegin(ctx, "", typeOf(value[id]), id)
			encode(ctx, p, value[id])
		}
		_ = p.WriteFieldStop(ctx)
	}
}

const (
	maxDepth = 32
	// maxValues bounds a reply's memory, since a value of one byte on the wire takes sixteen or more here.
	maxValues = 16 << 20
)

var errMalformed = errors.New("the reply is malformed")

// decoder allocates only for what has arrived, whatever lengths a reply claims.
type decoder struct {
	protocol *thrift.TBinaryProtocol
	values   int
}

func (d *decoder) value(ctx context.Context, kind thrift.TType, depth int) (any, error) {
	if d.values++; d.values > maxValues || depth > maxDepth {
		return nil, fmt.Errorf("%w: it has too many values, or nests too deeply", errMalformed)
	}
	switch p := d.protocol; kind {
	case thrift.BOOL:
		return p.ReadBool(ctx)
	case thrift.BYTE:
		return p.ReadByte(ctx)
	case thrift.I16:
		return p.ReadI16(ctx)
	case thrift.I32:
		return p.ReadI32(ctx)
	case thrift.I64:
		return p.ReadI64(ctx)
	case thrift.DOUBLE:
		return p.ReadDouble(ctx)
	case thrift.STRING:
		return p.ReadString(ctx)
	case thrift.UUID:
		return p.ReadUUID(ctx)
	case thrift.LIST, thrift.SET:
		return d.sequence(ctx, kind, depth)
	case thrift.MAP:
		return d.mapping(ctx, depth)
	case thrift.STRUCT:
		return d.object(ctx, depth)
	}
	return nil, fmt.Errorf("%w: it has a value of type %d", errMalformed, kind)
}

func (d *decoder) object(ctx context.Context, depth int) (object, error) {
	for read := (object{}); ; {
		_, kind, id, err := d.protocol.ReadFieldBegin(ctx)
		if err != nil || kind == thrift.STOP {
			return read, err
		} else if read[id], err = d.value(ctx, kind, depth+1); err != nil {
			return nil, err
		}
	}
}

func (d *decoder) sequence(ctx context.Context, kind thrift.TType, depth int) (sequence, error) {
	element, size, err := d.protocol.ReadListBegin(ctx)
	read := sequence{kind: kind, element: element}
	for len(read.items) < size && err == nil {
		var item any
		item, err = d.value(ctx, element, depth+1)
		read.items = append(read.items, item)
	}
	return read, err
}

func (d *decoder) mapping(ctx context.Context, depth int) (mapping, error) {
	key, value, size, err := d.protocol.ReadMapBegin(ctx)
	read := mapping{key: key, value: value}
	for len(read.pairs) < size && err == nil {
		var pair [2]any
		if pair[0], err = d.value(ctx, key, depth+1); err == nil {
			pair[1], err = d.value(ctx, value, depth+1)
		}
		read.pairs = append(read.pairs, pair)
	}
	return read, err
}
