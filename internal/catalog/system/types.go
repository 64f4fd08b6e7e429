package system

import (
	"cmp"
	"slices"
	"strings"
	"sync"

	"lancegate/internal/expr"
	"lancegate/internal/pgtypes"
)

// typeRow is a row of pg_type. It lists PostgreSQL's types that have no values here too, because clients look them up.
type typeRow struct {
	oid, array, item, collation uint32
	name, sqlName               string
	size                        int
	kind, category, delimiter   string
	alignment, storage          string
	preferred, isArray          bool
	// support holds the names of the functions in supportColumns, with "-" for none.
	support []string
}

var supportColumns = []string{"typinput", "typoutput", "typreceive", "typsend", "typmodin", "typmodout"}

func (t *typeRow) isByValue() bool {
	return slices.Contains([]int{1, 2, 4, 8}, t.size) && t.name != "macaddr8"
}

func (t *typeRow) schema() string { return schemaOfTypes(t.oid) }

// schemaOfTypes returns the schema of something that mentions some types: pgvector's objects are in public.
func schemaOfTypes(oids ...uint32) string {
	if slices.ContainsFunc(oids, func(oid uint32) bool { return oid > extensionOID }) {
		return Public
	}
	return Catalog
}

type typeSet struct {
	all    []*typeRow
	byOID  map[uint32]*typeRow
	byName map[string]*typeRow
}

var types = sync.OnceValue(func() *typeSet {
	set := &typeSet{byOID: map[uint32]*typeRow{}, byName: map[string]*typeRow{}}
	add := func(t *typeRow) { set.all, set.byOID[t.oid], set.byName[t.name] = append(set.all, t), t, t }
	for words := range records("types") {
		t := &typeRow{
			oid: uint32(number(words[0])), name: words[1], array: uint32(number(words[2])), item: uint32(number(words[3])), size: number(words[4]),
			kind: words[5], category: words[6], preferred: words[7] == "t", delimiter: words[8], alignment: words[9], storage: words[10],
			collation: uint32(number(words[11])), support: words[12:18], sqlName: cmp.Or(strings.Join(words[18:], " "), words[1]),
		}
		if add(t); t.array != 0 {
			add(arrayTypeOf(t))
		}
	}
	return set
})

func arrayTypeOf(item *typeRow) *typeRow {
	array := &typeRow{
		oid: item.array, name: "_" + item.name, sqlName: item.sqlName + "[]", item: item.oid, size: -1, kind: "b", category: "A",
		delimiter: item.delimiter, alignment: "i", storage: "x", collation: item.collation, isArray: true,
		support: append([]string{"array_in", "array_out", "array_recv", "array_send"}, item.support[4:]...),
	}
	if item.alignment == "d" {
		array.alignment = "d"
	}
	if item.oid == pgtypes.Record.OID {
		array.kind, array.category = item.kind, item.category
	}
	return array
}

func (t *typeRow) subscriptHandler() string {
	switch {
	case t.oid == pgtypes.JSONB.OID:
		return "jsonb_subscript_handler"
	case t.item == 0:
		return "-"
	case t.size > 0:
		return "raw_array_subscript_handler"
	}
	return "array_subscript_handler"
}

var collations = map[string]uint32{"default": defaultCollationOID, "C": cCollationOID, "POSIX": 951}

func typeFillers() fillers {
	return fillers{"pg_type": fillTypes, "pg_cast": fillCasts, "pg_collation": fillCollations}
}

var typeRows = sync.OnceValue(func() (rows []row) {
	for _, t := range types().all {
		r := row{
			"oid": t.oid, "typname": t.name, "typnamespace": fixedSchemas[t.schema()], "typowner": roleOID, "typlen": t.size,
			"typbyval": t.isByValue(), "typtype": t.kind, "typcategory": t.category, "typispreferred": t.preferred, "typisdefined": true,
			"typdelim": t.delimiter, "typelem": t.item, "typarray": t.array, "typalign": t.alignment, "typstorage": t.storage,
			"typtypmod": -1, "typcollation": t.collation, "typsubscript": supportOID(t.subscriptHandler()),
		}
		for i, column := range supportColumns {
			r[column] = supportOID(t.support[i])
		}
		rows = append(rows, r)
	}
	return rows
})

func fillTypes(q *query) error { return constant(typeRows()...)(q) }

func fillCollations(q *query) error {
	for _, name := range []string{"default", "C", "POSIX"} {
		collation := row{
			"oid": collations[name], "collname": name, "collnamespace": fixedSchemas[Catalog], "collowner": roleOID,
			"collprovider": "d", "collisdeterministic": true, "collencoding": -1,
		}
		if name != "default" {
			collation.with(row{"collprovider": "c", "collcollate": name, "collctype": name})
		}
		q.add(collation)
	}
	return nil
}

// fillCasts leaves out what PostgreSQL's does: the casts between arrays, and those that any type has through its text.
func fillCasts(q *query) error {
	oid := firstCastOID
	for _, source := range pgtypes.All() {
		for _, target := range pgtypes.All() {
			from, to := pgtypes.Type{OID: source.OID, Mod: -1}, pgtypes.Type{OID: target.OID, Mod: -1}
			level := slices.IndexFunc([]expr.Coercion{expr.Implicit, expr.Assignment, expr.Explicit}, func(level expr.Coercion) bool {
				return expr.CanCast(from, to, level)
			})
			throughText := (source.Category == 'S') != (target.Category == 'S') && level > 0
			if level >= 0 && from != to && !from.Is(pgtypes.Unknown) && !throughText && (!from.IsArray() || !to.IsArray()) {
				q.add(row{"oid": oid, "castsource": from.OID, "casttarget": to.OID, "castcontext": "iae"[level : level+1], "castmethod": "f"})
				oid++
			}
		}
	}
	return nil
}
