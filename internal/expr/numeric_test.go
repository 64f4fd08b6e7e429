package expr

import (
	"math/big"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"lancegate/internal/pgtypes"
)

// The values crowd around 64 bits, where the arithmetic changes from machine words to big integers.
func TestNumericArithmeticAgreesWithFractions(t *testing.T) {
	texts := rapid.StringMatching(`-?([0-9]{1,11}|922337203|429496729)\.([0-9]{0,10}|685477580[6-9])`)
	operations := map[string]func(z, x, y *big.Rat) *big.Rat{"+": (*big.Rat).Add, "-": (*big.Rat).Sub, "*": (*big.Rat).Mul, "/": (*big.Rat).Quo}
	rapid.Check(t, func(t *rapid.T) {
		var (
			args      [2]value
			fractions [2]*big.Rat
		)
		for i := range args {
			text := texts.Draw(t, "operand")
			args[i], _ = pgtypes.Numeric.Info().Parse(text, nil)
			fractions[i], _ = new(big.Rat).SetString(text)
		}
		require.Equal(t, fractions[0].Cmp(fractions[1]), pgtypes.Numeric.Info().Comparator()(args[0], args[1]))
		for name, operation := range operations {
			got, err := Resolve(Overloads(name, OperatorForm), types{pgtypes.Numeric, pgtypes.Numeric})[0].Body(nil, args[:])
			if name == "/" && fractions[1].Sign() == 0 {
				require.Error(t, err)
				continue
			}
			require.NoError(t, err)
			wanted := operation(new(big.Rat), fractions[0], fractions[1]).FloatString(int(scaleOf(got.Numeric())))
			require.Equal(t, wanted, got.Numeric().Text('f'), name)
		}
	})
}

func BenchmarkNumerics(b *testing.B) {
	pair, price := types{pgtypes.Numeric, pgtypes.Numeric}, pgtypes.SmallNumeric(1234567, 2)
	for _, name := range []string{"+", "*", "/", "<", "^"} {
		body, args := Resolve(Overloads(name, OperatorForm), pair)[0].Body, []value{price, pgtypes.SmallNumeric(107, 2)}
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				_, _ = body(nil, args)
			}
		})
	}
}
