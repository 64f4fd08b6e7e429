package system

import (
	"fmt"
	"slices"
	"strings"
	"sync"

	"lancegate/internal/expr"
	"lancegate/internal/pgtypes"
)

// routine is a row of pg_proc or pg_operator.
type routine struct {
	expr.Signature
	oid    uint32
	schema string
}

func (r *routine) isOperator() bool { return r.Function.Form != expr.FunctionForm }

type routineSet struct {
	all    []*routine
	byOID  map[uint32]*routine
	byName map[string][]*routine
}

var routines = sync.OnceValue(func() *routineSet {
	byKey, keys := map[string]*routine{}, []string(nil)
	for _, signature := range append(expr.Signatures(), supportFunctions()...) {
		r := &routine{Signature: signature, schema: schemaOfTypes(append(slices.Clone(signature.Args), signature.Result)...)}
		if strings.HasPrefix(r.Function.Name, "_pg_") {
			r.schema = Standard
		}
		if key := fmt.Sprint(r.Function.Name, r.Args); byKey[key] == nil {
			byKey[key], keys = r, append(keys, key)
		}
	}
	slices.Sort(keys)
	set := &routineSet{byOID: map[uint32]*routine{}, byName: map[string][]*routine{}}
	for i, oid := range routineOIDs.assign(keys) {
		r := byKey[keys[i]]
		r.oid, set.all, set.byOID[oid], set.byName[r.Function.Name] = oid, append(set.all, r), r, append(set.byName[r.Function.Name], r)
	}
	return set
})

// supportFunctions cannot be called. They are listed because drivers tell kinds of type by their names.
func supportFunctions() (signatures []expr.Signature) {
	oid := func(name string) uint32 { return types().byName[name].oid }
	cstring, internal, seen := oid("cstring"), oid("internal"), map[string]bool{"-": true}
	for _, t := range types().all {
		own := t.oid
		if t.isArray {
			own = oid("anyarray")
		}
		shapes := [][2]uint32{
			{cstring, own}, {own, cstring}, {internal, own}, {own, pgtypes.Bytea.OID},
			{oid("_cstring"), pgtypes.Int4.OID}, {pgtypes.Int4.OID, cstring}, {internal, internal},
		}
		for i, name := range append(slices.Clone(t.support), t.subscriptHandler()) {
			if !seen[name] {
				seen[name], signatures = true, append(signatures, expr.Signature{Function: &expr.Function{Name: name}, Args: shapes[i][:1], Result: shapes[i][1]})
			}
		}
	}
	return signatures
}

func supportOID(name string) uint32 {
	if name == "-" {
		return 0
	}
	named := routines().byName[name]
	return named[slices.IndexFunc(named, func(r *routine) bool { return !r.isOperator() })].oid
}

// Routine implements expr.Catalog.
func (s *Snapshot) Routine(oid uint32) (expr.Signature, bool) {
	if r := routines().byOID[oid]; r != nil && !r.isOperator() {
		return r.Signature, true
	}
	return expr.Signature{}, false
}

func routineFillers() fillers {
	return fillers{"pg_proc": fillFunctions, "pg_aggregate": fillAggregates, "pg_operator": fillOperators}
}

// choose returns the first value if a condition holds, and otherwise the second.
func choose[T any](condition bool, yes, no T) T {
	if condition {
		return yes
	}
	return no
}

var functionRows = sync.OnceValue(func() (rows []row) {
	for _, r := range routines().all {
		if r.isOperator() {
			continue
		}
		f, isSet := r.Function, r.Function.Expand != nil
		function := row{
			"oid": r.oid, "proname": f.Name, "pronamespace": fixedSchemas[r.schema], "proowner": roleOID, "prolang": internalLanguageOID,
			"procost": float32(1), "prorows": choose[float32](isSet, 1000, 0), "prokind": choose(f.Accumulate != nil, "a", "f"),
			"proisstrict": !f.SeesNulls && f.Accumulate == nil, "proretset": isSet, "provolatile": choose(f.Volatile, "v", "s"), "proparallel": "s",
			"pronargs": len(r.Args), "pronargdefaults": len(f.Defaults), "prorettype": r.Result, "proargtypes": r.Args, "prosrc": f.Name,
		}
		if parameters := r.Parameters(); slices.ContainsFunc(parameters, func(p expr.Parameter) bool { return p.Name != "" || p.Mode != "IN" }) {
			function.with(parameterColumns(parameters))
		}
		rows = append(rows, function)
	}
	return rows
})

func parameterColumns(parameters []expr.Parameter) row {
	var (
		oids         []uint32
		modes, names []string
		variadic     uint32
	)
	for _, p := range parameters {
		if oids, modes, names = append(oids, p.Type), append(modes, strings.ToLower(p.Mode[:1])), append(names, p.Name); p.Mode == "VARIADIC" {
			variadic = p.Type
		}
	}
	hasModes := strings.Trim(strings.Join(modes, ""), "i") != ""
	return row{
		"proallargtypes": nullUnless(hasModes, oids), "proargmodes": nullUnless(hasModes, modes),
		"proargnames": nullUnless(strings.Join(names, "") != "", names), "provariadic": variadic,
	}
}

func fillFunctions(q *query) error { return constant(functionRows()...)(q) }

func fillAggregates(q *query) error {
	for _, r := range routines().all {
		if f := r.Function; f.Accumulate != nil {
			q.add(row{
				"aggfnoid": r.oid, "aggkind": choose(f.WithinGroup, "o", "n"), "aggnumdirectargs": choose(f.WithinGroup, len(r.Args)-1, 0),
				"aggfinalmodify": "r", "aggmfinalmodify": "r", "aggtranstype": types().byName["internal"].oid,
			})
		}
	}
	return nil
}

func fillOperators(q *query) error {
	for _, r := range routines().all {
		if r.isOperator() {
			isBinary := len(r.Args) == 2
			q.add(row{
				"oid": r.oid, "oprname": r.Function.Name, "oprnamespace": fixedSchemas[r.schema], "oprowner": roleOID, "oprkind": choose(isBinary, "b", "l"),
				"oprleft": choose(isBinary, r.Args[0], 0), "oprright": r.Args[len(r.Args)-1], "oprresult": r.Result,
			})
		}
	}
	return nil
}
