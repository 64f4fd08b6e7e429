package expr

import (
	"slices"

	"lancegate/internal/pgtypes"
	"lancegate/internal/sqlerr"
)

func addPrewarm(t table) {
	t.add(&Function{
		Name: "pg_prewarm", Args: types{pgtypes.Regclass, pgtypes.Text, pgtypes.Text, pgtypes.Int8, pgtypes.Int8}, Result: pgtypes.Int8,
		ArgNames: []string{"", "mode", "fork", "first_block", "last_block"}, Defaults: []value{{Text: "buffer"}, {Text: "main"}, pgtypes.Null, pgtypes.Null},
		SeesNulls: true, Volatile: true, Body: prewarm,
	})
}

// prewarm counts in PostgreSQL's blocks. There is one cache, so all modes do the same.
func prewarm(env *Env, args []value) (value, error) {
	const blockBytes = 8 << 10
	switch {
	case args[0].Null || args[1].Null || args[2].Null:
		return pgtypes.Null, sqlerr.New(sqlerr.InvalidParameterValue, "the relation, mode and fork of pg_prewarm cannot be null")
	case !slices.Contains([]string{"buffer", "read", "prefetch"}, args[1].Text):
		return pgtypes.Null, sqlerr.New(sqlerr.InvalidParameterValue, "invalid prewarm type").WithHint("The types are buffer, read and prefetch.")
	case args[2].Text != "main":
		return pgtypes.Null, sqlerr.New(sqlerr.InvalidParameterValue, "fork %q does not exist for this relation", args[2].Text)
	case !args[3].Null || !args[4].Null:
		return pgtypes.Null, sqlerr.Unsupported("pg_prewarm cannot load a range of blocks")
	}
	bytes, err := env.catalog().Prewarm(env.Context, oidOf(args[0]))
	return value{Int: (bytes + blockBytes - 1) / blockBytes}, err
}
