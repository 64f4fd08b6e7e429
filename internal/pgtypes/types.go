package pgtypes

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/jackc/pgx/v5/pgtype"
)

// Type is a type with its modifier, such as the 16 of varchar(16), in PostgreSQL's encoding; -1 is none.
type Type struct {
	OID uint32
	Mod int32
}

// The oids of pgvector's types are chosen at installation in PostgreSQL. Here they are fixed.
const (
	vectorOID       = 16385
	vectorArrayOID  = 16386
	halfvecOID      = 16387
	halfvecArrayOID = 16388
)

// The types without modifiers.
var (
	Unknown      = Type{pgtype.UnknownOID, -1}
	Bool         = Type{pgtype.BoolOID, -1}
	Int2         = Type{pgtype.Int2OID, -1}
	Int4         = Type{pgtype.Int4OID, -1}
	Int8         = Type{pgtype.Int8OID, -1}
	OID          = Type{pgtype.OIDOID, -1}
	Float4       = Type{pgtype.Float4OID, -1}
	Float8       = Type{pgtype.Float8OID, -1}
	Numeric      = Type{pgtype.NumericOID, -1}
	Text         = Type{pgtype.TextOID, -1}
	Varchar      = Type{pgtype.VarcharOID, -1}
	Bpchar       = Type{pgtype.BPCharOID, -1}
	Name         = Type{pgtype.NameOID, -1}
	Char         = Type{pgtype.QCharOID, -1}
	Bytea        = Type{pgtype.ByteaOID, -1}
	Bit          = Type{pgtype.BitOID, -1}
	Varbit       = Type{pgtype.VarbitOID, -1}
	UUID         = Type{pgtype.UUIDOID, -1}
	JSON         = Type{pgtype.JSONOID, -1}
	JSONB        = Type{pgtype.JSONBOID, -1}
	JSONPath     = Type{pgtype.JSONPathOID, -1}
	Date         = Type{pgtype.DateOID, -1}
	Time         = Type{pgtype.TimeOID, -1}
	Timetz       = Type{pgtype.TimetzOID, -1}
	Timestamp    = Type{pgtype.TimestampOID, -1}
	Timestamptz  = Type{pgtype.TimestamptzOID, -1}
	IntervalType = Type{pgtype.IntervalOID, -1}
	Record       = Type{pgtype.RecordOID, -1}
	Void         = Type{2278, -1}
	Vector       = Type{vectorOID, -1}
	Halfvec      = Type{halfvecOID, -1}
)

// Info is what pg_type says of a type, with the code for its values.
type Info struct {
	OID, ArrayOID, ElemOID uint32
	Name                   string
	// SQLName is the standard's name, where that differs.
	SQLName string
	// Size is the bytes of a value, or negative where that varies.
	Size int16
	// Category groups the types among which a function's arguments may be converted; see pg_type.typcategory.
	Category  byte
	Preferred bool
	// OnlyNull marks a type that a catalog's column has, and that has no values here.
	OnlyNull bool

	codec
}

// codec handles values that are not NULL. A parser may keep its text; a receiver copies what it needs.
type codec struct {
	parse   func(text string, env *Env) (Value, error)
	format  func(dst []byte, v Value, env *Env) []byte
	receive func(data []byte) (Value, error)
	send    func(dst []byte, v Value) []byte
	compare func(a, b Value) int
	// fit applies a modifier. An explicit cast may cut a string where an assignment must fail.
	fit func(v Value, mod int32, explicit bool) (Value, error)
}

var (
	allTypes []*Info
	byOID    = map[uint32]*Info{}
	byName   = map[string]*Info{}
)

func init() {
	for _, info := range []Info{
		{OID: Bool.OID, ArrayOID: 1000, Name: "bool", SQLName: "boolean", Size: 1, Category: 'B', Preferred: true, codec: boolCodec},
		{OID: Bytea.OID, ArrayOID: 1001, Name: "bytea", Size: -1, Category: 'U', codec: byteaCodec},
		{OID: Char.OID, ArrayOID: 1002, Name: "char", SQLName: `"char"`, Size: 1, Category: 'Z', codec: charCodec},
		{OID: Name.OID, ArrayOID: 1003, Name: "name", Size: 64, Category: 'S', codec: clippedCodec(63)},
		{OID: Int8.OID, ArrayOID: 1016, Name: "int8", SQLName: "bigint", Size: 8, Category: 'N', codec: integerCodec("bigint", 8)},
		{OID: Int2.OID, ArrayOID: 1005, Name: "int2", SQLName: "smallint", Size: 2, Category: 'N', codec: integerCodec("smallint", 2)},
		{OID: Int4.OID, ArrayOID: 1007, Name: "int4", SQLName: "integer", Size: 4, Category: 'N', codec: integerCodec("integer", 4)},
		{OID: Text.OID, ArrayOID: 1009, Name: "text", Size: -1, Category: 'S', Preferred: true, codec: textCodec},
		{OID: OID.OID, ArrayOID: 1028, Name: "oid", Size: 4, Category: 'N', Preferred: true, codec: oidCodec},
		{OID: JSON.OID, ArrayOID: 199, Name: "json", Size: -1, Category: 'U', codec: jsonCodec},
		{OID: Float4.OID, ArrayOID: 1021, Name: "float4", SQLName: "real", Size: 4, Category: 'N', codec: floatCodec("real", 32)},
		{OID: Float8.OID, ArrayOID: 1022, Name: "float8", SQLName: "double precision", Size: 8, Category: 'N', Preferred: true, codec: floatCodec("double precision", 64)},
		{OID: Unknown.OID, Name: "unknown", Size: -2, Category: 'X', codec: textCodec},
		{OID: Void.OID, Name: "void", Size: 4, Category: 'P', codec: clippedCodec(0)},
		{OID: Record.OID, ArrayOID: pgtype.RecordArrayOID, Name: "record", Size: -1, Category: 'P', codec: recordCodec()},
		{OID: Bpchar.OID, ArrayOID: 1014, Name: "bpchar", SQLName: "character", Size: -1, Category: 'S', codec: bpcharCodec()},
		{OID: Varchar.OID, ArrayOID: 1015, Name: "varchar", SQLName: "character varying", Size: -1, Category: 'S', codec: varcharCodec()},
		{OID: Date.OID, ArrayOID: 1182, Name: "date", Size: 4, Category: 'D', codec: dateCodec},
		{OID: Time.OID, ArrayOID: 1183, Name: "time", SQLName: "time without time zone", Size: 8, Category: 'D', codec: timeCodec},
		{OID: Timetz.OID, ArrayOID: 1270, Name: "timetz", SQLName: "time with time zone", Size: 12, Category: 'D', codec: timetzCodec},
		{OID: Timestamp.OID, ArrayOID: 1115, Name: "timestamp", SQLName: "timestamp without time zone", Size: 8, Category: 'D', codec: timestampCodec(false)},
		{OID: Timestamptz.OID, ArrayOID: 1185, Name: "timestamptz", SQLName: "timestamp with time zone", Size: 8, Category: 'D', Preferred: true, codec: timestampCodec(true)},
		{OID: IntervalType.OID, ArrayOID: 1187, Name: "interval", Size: 16, Category: 'T', Preferred: true, codec: intervalCodec},
		{OID: Bit.OID, ArrayOID: 1561, Name: "bit", Size: -1, Category: 'V', codec: bitCodec(false)},
		{OID: Varbit.OID, ArrayOID: 1563, Name: "varbit", SQLName: "bit varying", Size: -1, Category: 'V', Preferred: true, codec: bitCodec(true)},
		{OID: Numeric.OID, ArrayOID: 1231, Name: "numeric", Size: -1, Category: 'N', codec: numericCodec},
		{OID: UUID.OID, ArrayOID: 2951, Name: "uuid", Size: 16, Category: 'U', codec: uuidCodec},
		{OID: JSONB.OID, ArrayOID: 3807, Name: "jsonb", Size: -1, Category: 'U', codec: jsonbCodec},
		{OID: JSONPath.OID, ArrayOID: 4073, Name: "jsonpath", Size: -1, Category: 'U', codec: jsonpathCodec},
		{OID: vectorOID, ArrayOID: vectorArrayOID, Name: "vector", Size: -1, Category: 'U', codec: vectorCodec(false)},
		{OID: halfvecOID, ArrayOID: halfvecArrayOID, Name: "halfvec", Size: -1, Category: 'U', codec: vectorCodec(true)},
	} {
		registerWithArray(info)
	}
	registerCatalogTypes()
}

func registerWithArray(info Info) {
	info.SQLName = cmp.Or(info.SQLName, info.Name)
	register(&info)
	if info.ArrayOID != 0 {
		register(&Info{
			OID: info.ArrayOID, ElemOID: info.OID, Name: "_" + info.Name, SQLName: info.SQLName + "[]",
			Size: -1, Category: 'A', codec: arrayCodec(&info),
		})
	}
}

func register(info *Info) {
	allTypes, byOID[info.OID], byName[info.Name] = append(allTypes, info), info, info
}

// All returns every type.
func All() []*Info { return allTypes }

// ByOID returns the type with an oid.
func ByOID(oid uint32) (Type, bool) { return Type{OID: oid, Mod: -1}, byOID[oid] != nil }

// Info describes the type.
func (t Type) Info() *Info { return byOID[t.OID] }

// Schema returns the schema that holds the type.
func (i *Info) Schema() string {
	if i.OID >= vectorOID {
		return "public"
	}
	return "pg_catalog"
}

// Is reports whether two types are the same apart from their modifiers.
func (t Type) Is(other Type) bool { return t.OID == other.OID }

// Bare returns the type without its modifier.
func (t Type) Bare() Type { return Type{OID: t.OID, Mod: -1} }

// IsArray reports whether the type is an array.
func (t Type) IsArray() bool { return t.Info().ElemOID != 0 }

// IsVector reports whether the type is vector or halfvec.
func (t Type) IsVector() bool { return t.Is(Vector) || t.Is(Halfvec) }

// Elem returns the type of an array's items, to which its modifier applies.
func (t Type) Elem() Type { return Type{OID: t.Info().ElemOID, Mod: t.Mod} }

// Array returns the type of an array of t. Arrays and unknown have none.
func (t Type) Array() (Type, bool) {
	return Type{OID: t.Info().ArrayOID, Mod: t.Mod}, t.Info().ArrayOID != 0
}

// String is format_type.
func (t Type) String() string {
	info := t.Info()
	switch {
	case t.Mod < 0 || info.fit == nil:
		return info.SQLName
	case t.IsArray():
		return t.Elem().String() + "[]"
	case t.Is(IntervalType):
		return intervalTypeName(t.Mod)
	case t.Is(Numeric):
		precision, scale := t.PrecisionAndScale()
		return fmt.Sprintf("numeric(%d,%d)", precision, scale)
	case info.Category == 'S':
		return fmt.Sprintf("%s(%d)", info.SQLName, t.Mod-headerSize)
	case info.Category == 'V':
		return fmt.Sprintf("%s(%d)", info.SQLName, t.Mod)
	}
	first, rest, _ := strings.Cut(info.SQLName, " ")
	return strings.TrimSpace(fmt.Sprintf("%s(%d) %s", first, t.Mod, rest))
}

// Parse reads a value's text form. It does not apply the modifier, and may keep the text.
func (i *Info) Parse(text string, env *Env) (Value, error) { return i.parse(text, env) }

// Receive reads a value's binary form. It does not apply the modifier.
func (i *Info) Receive(data []byte) (Value, error) { return i.receive(data) }

// AppendText appends the text form of a value that is not NULL.
func (i *Info) AppendText(dst []byte, v Value, env *Env) []byte { return i.format(dst, v, env) }

// AppendBinary appends the binary form of a value that is not NULL.
func (i *Info) AppendBinary(dst []byte, v Value) []byte { return i.send(dst, v) }

// Comparator returns the order of values that are not NULL, or nil for a type without one.
func (i *Info) Comparator() func(a, b Value) int { return i.compare }

// Fit makes a value obey the type's modifier.
func (t Type) Fit(v Value, explicit bool) (Value, error) {
	if t.Mod < 0 || v.Null {
		return v, nil
	}
	return t.Info().fit(v, t.Mod, explicit)
}
