package template

import (
	"math/rand/v2"
	"testing"
	"unicode/utf8"

	"github.com/cockroachdb/apd/v3"
	"github.com/stretchr/testify/require"

	"lancegate/internal/pgtypes"
)

func TestTimesSurviveTheirTemplates(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for _, pattern := range []string{
		"YYYY-MM-DD BC HH24:MI:SS.US", "FMDDth FMMonth Y,YYY a.d. HH12 MI SS FF6 pm", "J SSSS US", "YYYYDDDHH24MISSUSAD", "Dy RM DD YYYY BC SSSS.US",
	} {
		compiled, err := NewTime(pattern)
		require.NoError(t, err)
		for range 500 {
			days, micros := random.Int64N(4_000_000)-2_000_000, random.Int64N(pgtypes.MicrosPerDay)
			text, err := compiled.Format(MomentOn(days, micros))
			require.NoError(t, err)
			reading, err := compiled.Parse(text)
			require.NoError(t, err, text)
			require.Equal(t, []int64{days, micros}, []int64{reading.Days, reading.Micros}, text)
		}
	}
}

func TestNumbersSurviveTheirTemplates(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for _, pattern := range []string{"9999999.99", "S0G000G000D00", "FM9999990.00MI", "9999999.99PR"} {
		compiled, err := NewNumber(pattern)
		require.NoError(t, err)
		for range 500 {
			number := apd.New((random.Int64N(2e9-1)-1e9+1)>>random.IntN(30), -2)
			text, err := compiled.FormatNumeric(number)
			require.NoError(t, err)
			back, err := compiled.Parse(text)
			require.NoError(t, err, text)
			require.Zero(t, number.Cmp(back.Numeric()), "%s as %q", number, text)
		}
	}
}

// No template and no input may panic, or give broken text.
func FuzzTemplates(f *testing.F) {
	f.Add(`FMDDth "of" Month Y,YYY é HH12:MI:SS.FF3 TZ OF`, "5th of May 2,024 é 01:02:03.4 pst -", int64(1709643845678901))
	f.Add("FMS9G990D99L th", "-1,234.5 ", int64(-12345))
	f.Add("RN", "xiv", int64(14))
	f.Fuzz(func(t *testing.T, pattern, input string, n int64) {
		if !utf8.ValidString(pattern) {
			return
		}
		check := func(text string, _ error) { require.True(t, utf8.ValidString(text)) }
		if compiled, err := NewTime(pattern); err == nil {
			check(compiled.Format(MomentOn(n/pgtypes.MicrosPerDay, max(n%pgtypes.MicrosPerDay, 0))))
			check(compiled.Format(MomentOf(pgtypes.Interval{Months: int32(n), Days: int32(n >> 32), Micros: n})))
			_, _ = compiled.Parse(input)
		}
		if compiled, err := NewNumber(pattern); err == nil {
			check(compiled.FormatNumeric(apd.New(n, -3)))
			check(compiled.FormatFloat(pgtypes.Value{Int: n}.Float(), 64))
			_, _ = compiled.Parse(input)
		}
	})
}
