package pgtypes

import (
	"flag"
	"math"
	"math/big"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"
)

// The seed is fixed so that a run repeats; -rapid.seed chooses another.
func TestMain(m *testing.M) {
	_ = flag.Set("rapid.seed", "1")
	os.Exit(m.Run())
}

func zonedEnv(t require.TestingT, name string) *Env {
	zone, known := LoadZone(name)
	require.True(t, known)
	return &Env{Zone: zone, Now: time.Unix(1_700_000_000, 0)}
}

// checkRoundTrips requires that both forms of a value read back as that value.
func checkRoundTrips(t require.TestingT, info *Info, v Value, env *Env) {
	text, encoded := string(info.AppendText(nil, v, env)), info.AppendBinary(nil, v)
	require.NoError(t, CheckEncoding(text))
	parsed, err := info.Parse(text, env)
	require.NoError(t, err, "%s %q", info.Name, text)
	received, err := info.Receive(encoded)
	require.NoError(t, err, "%s %q", info.Name, text)
	for _, back := range []Value{parsed, received} {
		require.Equal(t, text, string(info.AppendText(nil, back, env)), info.Name)
		if compare := info.Comparator(); compare != nil {
			require.Zero(t, compare(v, back), "%s %q", info.Name, text)
		}
	}
}

func drawValue(t *rapid.T, of Type) Value {
	integer := func(least, most int64) Value { return Value{Int: rapid.Int64Range(least, most).Draw(t, "n")} }
	switch of {
	case Int2, Int4, Int8:
		most := int64(math.MaxInt64) >> (64 - 8*of.Info().Size)
		return integer(-most-1, most)
	case Float4:
		return FloatValue(float64(math.Float32frombits(rapid.Uint32().Draw(t, "bits"))))
	case Float8:
		return FloatValue(rapid.Float64().Draw(t, "f"))
	case Numeric:
		n := new(big.Int).SetBytes(rapid.SliceOfN(rapid.Byte(), 0, 20).Draw(t, "digits"))
		return NumericOf(n.Mul(n, big.NewInt(integer(-1, 1).Int)), int32(integer(-10, 50).Int))
	case Text:
		return Value{Text: rapid.StringMatching(`(null|NULL|[ \t\n"\\,{}aé])*`).Draw(t, "text")}
	case Varbit:
		return Value{Text: rapid.StringMatching(`[01]{0,20}`).Draw(t, "bits")}
	case Bytea, UUID:
		return Value{Text: string(rapid.SliceOfN(rapid.Byte(), max(int(of.Info().Size), 0), uuidSize).Draw(t, "bytes"))}
	case Date:
		return integer(minDays, maxDays)
	case Time:
		return integer(0, MicrosPerDay)
	case Timetz:
		v, err := TimetzValue(integer(0, MicrosPerDay).Int, integer(-maxOffset, maxOffset).Int)
		require.NoError(t, err)
		return v
	case Timestamp, Timestamptz:
		return integer(minDays*MicrosPerDay, (maxTimestampDays+1)*MicrosPerDay-1)
	case IntervalType:
		return Value{Ref: Interval{rapid.Int32().Draw(t, "months"), rapid.Int32().Draw(t, "days"), rapid.Int64().Draw(t, "micros")}}
	case Vector, Halfvec:
		v, err := NewVector(of, rapid.SliceOfN(rapid.Float32Range(-65504, 65504), 1, 5).Draw(t, "elements"))
		require.NoError(t, err)
		return v
	}
	items := make([]Value, integer(0, 4).Int)
	for i := range items {
		if items[i] = Null; integer(0, 3).Int > 0 {
			items[i] = drawValue(t, of.Elem())
		}
	}
	return ArrayValue(items)
}

func TestValuesSurviveBothForms(t *testing.T) {
	zones := rapid.SampledFrom([]string{"UTC", "America/New_York", "Australia/Lord_Howe", "Asia/Kathmandu"})
	for _, scalar := range []Type{Int2, Int4, Int8, Float4, Float8, Numeric, Text, Varbit, Bytea, UUID, Date, Time, Timetz, Timestamp, Timestamptz, IntervalType, Vector, Halfvec} {
		array, _ := scalar.Array()
		for _, of := range []Type{scalar, array} {
			t.Run(of.Info().Name, rapid.MakeCheck(func(t *rapid.T) {
				checkRoundTrips(t, of.Info(), drawValue(t, of), zonedEnv(t, zones.Draw(t, "zone")))
			}))
		}
	}
}

// Whatever any type accepts, as text or in binary, it must write in a form that it reads back.
func FuzzInput(f *testing.F) {
	for _, seed := range strings.Split(`t|-12|0x1_F|1.5e-7|nan|{1,NULL}|{"a\"", b}|[1,2.5]|\x00ff|{"a":[1e2,"\u00e9"]}|numeric(3,1)[]|$.a[*] ? (@ > 1)|01:02+03|J2460375.5|-.0|1e19|10.1.2.3/8|::1:2|`+
		`2024-02-29 12:00:00.5 America/New_York|Jan 2, 0044 BC|1:02 pm|1.5 years -3 days 04:05|P1Y2MT3S|a0eebc999c0b4ef8bb6d6bb9bd380a11|`+
		"\x02\x08\x00\x04\x0a\x01\x02\x03|\x00\x01\xff\xff\x40\x00\x00\x02\x13\x88|\x00\x01\x00\x00\x3f\x80\x00\x00|\x00\x00\x00\x01\x00\x00\x00\x00\x00\x00\x00\x19\x00\x00\x00\x01\x00\x00\x00\x01\x00\x00\x00\x01a", "|") {
		f.Add(seed)
	}
	env := zonedEnv(f, "Europe/Paris")
	infos := slices.DeleteFunc(slices.Clone(All()), func(info *Info) bool { return info.Category == 'P' || info.ElemOID == Record.OID })
	f.Fuzz(func(t *testing.T, input string) {
		for _, info := range infos {
			if v, err := info.Receive([]byte(input)); err == nil {
				checkRoundTrips(t, info, v, env)
			}
			if CheckEncoding(input) == nil {
				if v, err := info.Parse(input, env); err == nil {
					checkRoundTrips(t, info, v, env)
				}
			}
		}
	})
}

func TestARecordCountsAndDetachesItsValues(t *testing.T) {
	column := []byte(strings.Repeat("x", 1000))
	record := RowValue([]Field{{Name: "a", Type: Text}}, []Value{{Text: viewString(column)}})
	require.Greater(t, record.Size(), len(column))
	detached := record.Detached()
	clear(column)
	require.Equal(t, strings.Repeat("x", 1000), detached.Row().Values[0].Text)
}
