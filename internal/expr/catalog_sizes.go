package expr

import (
	"math/big"
	"regexp"
	"slices"
	"strings"

	"github.com/cockroachdb/apd/v3"

	"lancegate/internal/pgtypes"
	"lancegate/internal/sqlerr"
	"lancegate/internal/tabledef"
)

func indexBytes(table *tabledef.Summary) (total int64) {
	for _, index := range table.Indexes {
		total += index.Bytes
	}
	return total
}

// addSizes counts the files of each table's current version.
func addSizes(t table) {
	size := func(own, indexes int64) body {
		return onRelation(func(_ *Env, table *tabledef.Summary, index *tabledef.Index, args []value) (value, error) {
			switch {
			case len(args) > 1 && !slices.Contains([]string{"main", "fsm", "vm", "init"}, args[1].Text):
				return pgtypes.Null, sqlerr.New(sqlerr.InvalidParameterValue, "invalid fork name")
			case len(args) > 1 && args[1].Text != "main":
				return value{}, nil
			case index != nil:
				return value{Int: own * index.Bytes}, nil
			}
			return value{Int: own*table.Bytes + indexes*indexBytes(table)}, nil
		})
	}
	relation, bigint := types{pgtypes.Regclass}, pgtypes.Int8
	t.function("pg_relation_size", relation, bigint, size(1, 0))
	t.function("pg_relation_size", types{pgtypes.Regclass, pgtypes.Text}, bigint, size(1, 0))
	t.function("pg_table_size", relation, bigint, size(1, 0))
	t.function("pg_indexes_size", relation, bigint, size(0, 1))
	t.function("pg_total_relation_size", relation, bigint, size(1, 1))
	for _, arg := range (types{pgtypes.Name, pgtypes.OID}) {
		t.function("pg_database_size", types{arg}, bigint, lakeSize)
		t.function("pg_tablespace_size", types{arg}, bigint, lakeSize)
	}
	t.function("pg_size_pretty", types{bigint}, pgtypes.Text, unary(func(a value) (value, error) { return prettySize(apd.New(a.Int, 0)), nil }))
	t.function("pg_size_pretty", types{pgtypes.Numeric}, pgtypes.Text, unary(func(a value) (value, error) { return prettySize(a.Numeric()), nil }))
	t.function("pg_size_bytes", types{pgtypes.Text}, bigint, sizeInBytes)
}

func lakeSize(env *Env, args []value) (total value, _ error) {
	const globalTablespace = 1664
	if args[0].Text == "pg_global" || args[0].Int == globalTablespace {
		return total, nil
	}
	tables, err := env.catalog().Tables(env.Context)
	for _, table := range tables {
		total.Int += table.Bytes + indexBytes(table)
	}
	return total, err
}

var sizeUnits = []string{"bytes", "kB", "MB", "GB", "TB", "PB"}

// prettySize takes the first unit in which the size rounds to less than 10,240.
func prettySize(size *apd.Decimal) value {
	const limit = 10 << 10
	var magnitude, whole apd.Decimal
	if size.Form != apd.Finite {
		return value{Text: size.Text('f') + " PB"}
	} else if magnitude.Abs(size).Cmp(apd.New(limit, 0)) < 0 {
		return value{Text: size.Text('f') + " bytes"}
	}
	magnitude.Modf(&whole, nil)
	halves, rounded, unit := new(big.Int).Lsh(pgtypes.Coefficient(&whole, 0), 1), big.NewInt(limit), 0
	for ; unit < len(sizeUnits)-1 && rounded.Cmp(big.NewInt(limit)) >= 0; unit++ {
		rounded.Add(halves.Rsh(halves, 10), big.NewInt(1)).Rsh(rounded, 1)
	}
	if size.Negative {
		rounded.Neg(rounded)
	}
	return value{Text: rounded.String() + " " + sizeUnits[unit]}
}

var sizeSyntax = regexp.MustCompile(`^\s*([-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?)\s*([a-zA-Z]*)\s*$`)

func sizeInBytes(env *Env, args []value) (value, error) {
	parts, unit := sizeSyntax.FindStringSubmatch(args[0].Text), -1
	if parts != nil && (parts[2] == "" || strings.EqualFold(parts[2], "b")) {
		unit = 0
	} else if parts != nil {
		unit = slices.IndexFunc(sizeUnits, func(name string) bool { return strings.EqualFold(name, parts[2]) })
	}
	if unit < 0 {
		return pgtypes.Null, sqlerr.New(sqlerr.InvalidParameterValue, "invalid size: %q", args[0].Text)
	}
	number, err := pgtypes.Numeric.Info().Parse(parts[1], nil)
	if err != nil {
		return number, err
	}
	bytes := new(apd.Decimal).Set(number.Numeric())
	bytes.Coeff.Lsh(&bytes.Coeff, uint(10*unit))
	return betweenNumbers(pgtypes.Numeric, pgtypes.Int8)(env, value{Ref: bytes})
}
