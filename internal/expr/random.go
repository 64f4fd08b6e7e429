package expr

import (
	cryptorand "crypto/rand"
	"crypto/sha256"
	"math/big"
	"math/rand/v2"

	"github.com/google/uuid"

	"lancegate/internal/pgtypes"
	"lancegate/internal/sqlerr"
)

func addRandom(t table) {
	float := pgtypes.Float8
	t.add(&Function{Name: "random", Result: float, Volatile: true, Body: func(*Env, []value) (value, error) {
		return pgtypes.FloatValue(rand.Float64()), nil
	}})
	t.add(&Function{
		Name: "random_normal", Args: types{float, float}, Result: float, Volatile: true,
		ArgNames: []string{"mean", "stddev"}, Defaults: []value{pgtypes.FloatValue(0), pgtypes.FloatValue(1)},
		Body: binary(func(mean, deviation value) (value, error) {
			return pgtypes.FloatValue(mean.Float() + deviation.Float()*rand.NormFloat64()), nil
		}),
	})
	for _, exact := range numberTower[1:4] {
		t.add(&Function{
			Name: "random", Args: types{exact, exact}, Result: exact, Volatile: true, ArgNames: []string{"min", "max"},
			Body: binary(func(low, high value) (value, error) {
				chosen, err := randomBetween(asNumeric(low), asNumeric(high))
				if err == nil && isInteger(exact) {
					chosen = value{Int: pgtypes.Coefficient(chosen.Numeric(), 0).Int64()}
				}
				return chosen, err
			}),
		})
	}
	t.add(&Function{Name: "gen_random_uuid", Result: pgtypes.UUID, Volatile: true, Body: func(*Env, []value) (value, error) {
		id, err := uuid.NewRandom()
		return value{Text: string(id[:])}, err
	}})
}

// randomBetween includes both bounds, and has the larger of their scales.
func randomBetween(low, high value) (value, error) {
	if !isFiniteNumeric(low) || !isFiniteNumeric(high) || low.Numeric().Cmp(high.Numeric()) > 0 {
		return low, sqlerr.New(sqlerr.InvalidParameterValue, "the bounds must be finite, and the lower one must come first")
	}
	scale := max(scaleOf(low.Numeric()), scaleOf(high.Numeric()))
	first, choices := pgtypes.Coefficient(low.Numeric(), scale), pgtypes.Coefficient(high.Numeric(), scale)
	offset, err := cryptorand.Int(cryptorand.Reader, choices.Add(choices.Sub(choices, first), big.NewInt(1)))
	if err != nil {
		return low, err
	}
	return pgtypes.NumericOf(offset.Add(offset, first), scale), nil
}

// Sample returns the filter of TABLESAMPLE. With a seed, a row's values decide, so that it is in every such sample or in none.
func Sample(percent, seed *Node, row []*Node) *Node {
	args := []*Node{percent}
	if seed != nil {
		args = append(append(args, seed), row...)
	}
	return (&Function{Name: "tablesample", Result: pgtypes.Bool, SeesNulls: true, Volatile: seed == nil, Body: func(_ *Env, args []value) (value, error) {
		share := args[0].Float() / 100
		if isValid := !args[0].Null && share >= 0 && share <= 1; !isValid {
			return pgtypes.Null, sqlerr.New(sqlerr.InvalidTablesampleArgument, "sample percentage must be between 0 and 100")
		} else if seed == nil {
			return pgtypes.BoolValue(rand.Float64() < share), nil
		} else if args[1].Null {
			return pgtypes.Null, sqlerr.New(sqlerr.InvalidTablesampleRepeat, "TABLESAMPLE REPEATABLE parameter cannot be null")
		}
		key := pgtypes.Float8.AppendKey(nil, args[1])
		for i, v := range args[2:] {
			if key = append(key, 0); !v.Null {
				key = row[i].Type.AppendKey(key, v)
			}
		}
		digest := sha256.Sum256(key)
		return pgtypes.BoolValue(rand.New(rand.NewChaCha8(digest)).Float64() < share), nil
	}}).Apply(args...)
}
