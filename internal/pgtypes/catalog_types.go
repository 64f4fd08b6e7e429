package pgtypes

import (
	"encoding/binary"
	"regexp"
	"slices"
	"strings"

	"lancegate/internal/sqlerr"
)

// The types of the system catalogs' columns.
var (
	Regproc      = Type{24, -1}
	Regprocedure = Type{2202, -1}
	Regoper      = Type{2203, -1}
	Regoperator  = Type{2204, -1}
	Regclass     = Type{2205, -1}
	Regtype      = Type{2206, -1}
	Regnamespace = Type{4089, -1}
	Regrole      = Type{4096, -1}
	Regcollation = Type{4191, -1}
	Int2vector   = Type{22, -1}
	Oidvector    = Type{30, -1}
	XID          = Type{28, -1}
	Aclitem      = Type{1033, -1}
	NodeTree     = Type{194, -1}
	LSN          = Type{3220, -1}
)

// NamedOIDs returns the types whose values are oids, and whose text is the name of an object.
func NamedOIDs() []Type { return namedOIDs }

var namedOIDs = []Type{Regproc, Regprocedure, Regoper, Regoperator, Regclass, Regtype, Regnamespace, Regrole, Regcollation}

// Names gives the types in NamedOIDs their text. Its methods may run concurrently.
type Names interface {
	OIDOf(kind Type, name string) (uint32, error)
	// NameOf quotes a name as needed, and adds its schema if the search path would not find it. It is empty for an unknown oid.
	NameOf(kind Type, oid uint32) string
}

func registerCatalogTypes() {
	for _, info := range []Info{
		{OID: Regproc.OID, ArrayOID: 1008, Name: "regproc"},
		{OID: Regprocedure.OID, ArrayOID: 2207, Name: "regprocedure"},
		{OID: Regoper.OID, ArrayOID: 2208, Name: "regoper"},
		{OID: Regoperator.OID, ArrayOID: 2209, Name: "regoperator"},
		{OID: Regclass.OID, ArrayOID: 2210, Name: "regclass"},
		{OID: Regtype.OID, ArrayOID: 2211, Name: "regtype"},
		{OID: Regnamespace.OID, ArrayOID: 4090, Name: "regnamespace"},
		{OID: Regrole.OID, ArrayOID: 4097, Name: "regrole"},
		{OID: Regcollation.OID, ArrayOID: 4192, Name: "regcollation"},
	} {
		info.Size, info.Category, info.codec = 4, 'N', namedOIDCodec(Type{info.OID, -1})
		registerWithArray(info)
	}
	for _, info := range []Info{
		{OID: XID.OID, ArrayOID: 1011, Name: "xid", Size: 4, Category: 'U', codec: oidCodec},
		{OID: TID.OID, ArrayOID: 1010, Name: "tid", Size: tidSize, Category: 'U', codec: tidCodec},
		{OID: Inet.OID, ArrayOID: 1041, Name: "inet", Size: -1, Category: 'I', Preferred: true, codec: inetCodec},
		{OID: Aclitem.OID, ArrayOID: 1034, Name: "aclitem", Size: 16, Category: 'U', codec: stringCodec(parseAclitem)},
		{OID: Int2vector.OID, ElemOID: Int2.OID, Name: "int2vector", Size: -1, Category: 'A', codec: numberListCodec(Int2.Info())},
		{OID: Oidvector.OID, ElemOID: OID.OID, Name: "oidvector", Size: -1, Category: 'A', codec: numberListCodec(OID.Info())},
	} {
		registerWithArray(info)
	}
	for _, info := range []Info{
		{OID: NodeTree.OID, Name: "pg_node_tree", Size: -1, Category: 'Z'},
		{OID: LSN.OID, Name: "pg_lsn", Size: 8, Category: 'U'},
		{OID: 2277, Name: "anyarray", Size: -1, Category: 'P'},
		{OID: 3361, Name: "pg_ndistinct", Size: -1, Category: 'Z'},
		{OID: 3402, Name: "pg_dependencies", Size: -1, Category: 'Z'},
		{OID: 5017, Name: "pg_mcv_list", Size: -1, Category: 'Z'},
	} {
		info.OnlyNull, info.codec = true, stringCodec(func(string, *Env) (Value, error) { return Null, errMissingType(info.Name) })
		registerWithArray(info)
	}
}

// IsNamedOID reports whether the type is one of NamedOIDs.
func (t Type) IsNamedOID() bool { return slices.ContainsFunc(namedOIDs, t.Is) }

// LowerBound returns the subscript of an array's first item.
func (t Type) LowerBound() int64 { return BoolValue(!t.Is(Int2vector) && !t.Is(Oidvector)).Int }

// DependsOnSession reports whether the meaning of the type's text depends on the settings, the day or the lake.
func (t Type) DependsOnSession() bool {
	if t.IsArray() {
		t = t.Elem()
	}
	return t.Info().Category == 'D' || t.IsNamedOID()
}

// namedOIDCodec knows only numbers where the environment has no names.
func namedOIDCodec(kind Type) codec {
	none := "-"
	if kind.Is(Regoper) || kind.Is(Regoperator) {
		none = "0" // as "-" is an operator
	}
	c := oidCodec
	c.parse = func(text string, env *Env) (Value, error) {
		if text == none {
			return Value{}, nil
		} else if env == nil || env.Names == nil || text != "" && strings.Trim(text, "0123456789") == "" {
			return oidCodec.parse(text, env)
		}
		oid, err := env.Names.OIDOf(kind, text)
		return Value{Int: int64(oid)}, err
	}
	c.format = func(dst []byte, v Value, env *Env) []byte {
		if v.Int == 0 {
			return append(dst, none...)
		} else if env != nil && env.Names != nil {
			if name := env.Names.NameOf(kind, uint32(v.Int)); name != "" {
				return append(dst, name...)
			}
		}
		return oidCodec.format(dst, v, env)
	}
	return c
}

// numberListCodec is for an array that counts from 0, holds no NULL, and is written with spaces.
func numberListCodec(item *Info) codec {
	const lowerBoundAt = 16
	c := arrayCodec(item)
	c.parse = func(text string, env *Env) (Value, error) {
		items := []Value{}
		for word := range strings.FieldsSeq(text) {
			items = append(items, Value{Text: word})
		}
		return MapItems(ArrayValue(items), func(v Value) (Value, error) { return item.parse(v.Text, env) })
	}
	c.format = func(dst []byte, v Value, env *Env) []byte {
		for i, number := range v.Items() {
			if i > 0 {
				dst = append(dst, ' ')
			}
			dst = item.format(dst, number, env)
		}
		return dst
	}
	c.send = func(dst []byte, v Value) []byte {
		for _, word := range []int64{1, 0, int64(item.OID), int64(len(v.Items())), 0} {
			dst = appendInteger(dst, word, 4)
		}
		for _, number := range v.Items() {
			dst = item.AppendFramed(dst, number, nil)
		}
		return dst
	}
	c.receive = func(data []byte) (Value, error) {
		if len(data) < lowerBoundAt+4 || binary.BigEndian.Uint32(data[lowerBoundAt:]) != 0 {
			return Null, badBinary(item.Name + "vector")
		}
		v, err := receiveArray(item, slices.Concat(data[:lowerBoundAt], []byte{0, 0, 0, 1}, data[lowerBoundAt+4:]))
		if err == nil && slices.ContainsFunc(v.Items(), func(number Value) bool { return number.Null }) {
			return Null, badBinary(item.Name + "vector")
		}
		return v, err
	}
	return c
}

var aclitemSyntax = regexp.MustCompile(`^(\w*|"(?:[^"]|"")+")=((?:[arwdDxtXUCTcsAm]\*?)*)/(\w+|"(?:[^"]|"")+")$`)

func parseAclitem(text string, _ *Env) (Value, error) {
	if !aclitemSyntax.MatchString(text) {
		return Null, badSyntax("aclitem", text)
	}
	return Value{Text: text}, nil
}

// Grant returns the parts of an aclitem, with the names still quoted. An empty grantee is everyone.
func (v Value) Grant() (grantee, privileges, grantor string) {
	parts := aclitemSyntax.FindStringSubmatch(v.Text)
	return parts[1], parts[2], parts[3]
}

func errMissingType(name string) error { return sqlerr.Unsupported("type %s is not supported", name) }
