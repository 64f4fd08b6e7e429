package expr

import (
	"strings"
	"sync"

	"lancegate/internal/pgtypes"
)

// missing holds overloads that PostgreSQL has under names that we know, and we lack.
// A call of one is no mistake of the user's, so it must not be reported as undefined.
var missing = sync.OnceValue(func() table {
	t := table{}
	add := func(form Form, names string, args ...pgtypes.Type) {
		for name := range strings.FieldsSeq(names) {
			t.add(&Function{Name: name, Form: form, Args: args})
		}
	}
	add(OperatorForm, "~~ !~~", pgtypes.Bytea, pgtypes.Bytea)
	for _, info := range pgtypes.All() {
		if array, _ := pgtypes.ByOID(info.OID); array.IsArray() {
			add(FunctionForm, "min max", array)
		}
	}
	return t
})

// IsMissing reports whether PostgreSQL would accept a call that none of our overloads fits.
func IsMissing(name string, form Form, args []pgtypes.Type) bool {
	return len(Resolve(missing()[overloadKey{name: name, form: form}], args)) > 0
}

// IsMissingCast reports whether PostgreSQL has a cast that we lack.
func IsMissingCast(from, to pgtypes.Type) bool {
	between := func(a, b pgtypes.Type) bool { return from.Is(a) && to.Is(b) || from.Is(b) && to.Is(a) }
	return between(pgtypes.Char, pgtypes.Int4)
}
