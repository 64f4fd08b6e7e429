package infer

import (
	"math/big"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"lancegate/internal/load/textfile"
	"lancegate/internal/pgtypes"
	"lancegate/internal/sqlerr"
)

const seeds = 500

// printed infers the type of some fields, and returns them as that type prints them. It returns nothing if they are ambiguous.
func printed(t *testing.T, options Options, fields ...string) (pgtypes.Type, []string) {
	t.Helper()
	p := &Profile{Name: "c"}
	for i, field := range fields {
		p.Add(textfile.Cell{Text: field, Kind: textfile.Quoted}, "file", i+1)
	}
	if err := Resolve([]*Profile{p}, options, Delimiters{}, func(*sqlerr.Error) {}); err != nil {
		require.Contains(t, sqlerr.From(err).Hint, "Pass --")
		return p.Type, nil
	}
	texts := make([]string, len(fields))
	for i, field := range fields {
		v, err := p.Converter(options).Value(textfile.Cell{Text: field, Kind: textfile.Quoted})
		require.NoError(t, err, "%q as %s", fields, p.Type)
		if !v.Null {
			texts[i] = string(p.Type.Info().AppendText(nil, v, utc))
		}
	}
	return p.Type, texts
}

func TestNumbersKeepTheirDigits(t *testing.T) {
	numbers := rapid.SliceOfN(rapid.StringMatching(`-?(0|[1-9]\d{0,24})(\.\d{1,24})?(e-?\d{1,3})?`), 1, 3)
	for seed := range seeds {
		fields := numbers.Example(seed)
		to, texts := printed(t, Options{Mark: Point}, fields...)
		require.True(t, isNumber(to), "%q is %s", fields, to)
		for i, field := range fields {
			want, _ := new(big.Rat).SetString(field)
			got, _ := new(big.Rat).SetString(texts[i])
			if to == pgtypes.Float8 && want.Cmp(got) != 0 { // printing more digits must then give them back
				n, _ := scanNumber(field, Point)
				digits, _ := n.significant()
				f, _ := got.Float64()
				got.SetString(strconv.FormatFloat(f, 'e', len(digits)-1, 64))
			}
			require.Zero(t, want.Cmp(got), "%q became %q as %s", field, texts[i], to)
		}
	}
}

func TestShortListsBecomeVectorsOnlyIfNoDigitIsLost(t *testing.T) {
	for seed := range seeds {
		item := rapid.StringMatching(`(0|[1-9]\d{0,4})\.\d{2,8}[1-9]`).Example(seed)
		f, err := strconv.ParseFloat(item, 32)
		require.NoError(t, err)
		_, fraction, _ := strings.Cut(item, ".")
		to, _ := printed(t, Options{}, "["+item+",1]")
		require.Equal(t, item == strconv.FormatFloat(f, 'f', len(fraction), 32) || item == strconv.FormatFloat(f, 'f', -1, 32), to.IsVector(), item)
	}
}

func TestNumbersAreReadInEachConvention(t *testing.T) {
	for seed := range seeds {
		groups := rapid.StringMatching(`-?[1-9]\d{0,2}(_\d{3}){0,3}#\d[1-9]`).Example(seed)
		want := strings.NewReplacer("_", "", "#", ".").Replace(groups)
		for _, style := range [][2]string{{",", "."}, {".", ","}, {"\u00a0", ","}, {"'", "."}, {"", ","}} {
			_, texts := printed(t, Options{}, strings.NewReplacer("_", style[0], "#", style[1]).Replace(groups))
			require.Equal(t, []string{want}, texts)
		}
	}
}

func TestDatesAreReadRightOrNotAtAll(t *testing.T) {
	for seed := range seeds {
		day := time.Date(1900, 1, 1+seed*137, 0, 0, 0, 0, time.UTC)
		for layout, order := range map[string]Order{
			"2006/1/2": 0, "2 Jan 2006": 0, "January 2, 2006": 0, "02/01/2006": DayFirst, "2.1.2006": DayFirst, "1/2/2006": MonthFirst,
		} {
			want := []string{day.Format(time.DateOnly)}
			_, texts := printed(t, Options{Order: order}, day.Format(layout))
			require.Equal(t, want, texts)
			if order != 0 && day.Day() <= 12 && day.Day() != int(day.Month()) {
				want = nil
			}
			_, texts = printed(t, Options{}, day.Format(layout))
			require.Equal(t, want, texts, day.Format(layout))
		}
	}
}

// FuzzInferredTypeHoldsItsCells also checks that text is kept as it is.
func FuzzInferredTypeHoldsItsCells(f *testing.F) {
	for _, seed := range [][2]string{{"1,5", "1.234,5"}, {"[1 2]", "[1e39,2]"}, {"1/2/2024 1:00 pm", "13/2/2024"}, {"-inf", "1e32000"}, {"[]", "[1]"}, {"true", " "}} {
		f.Add(seed[0], seed[1])
	}
	f.Fuzz(func(t *testing.T, a, b string) {
		if to, texts := printed(t, Options{}, a, b); to == pgtypes.Text {
			require.Equal(t, []string{a, b}, texts)
		}
	})
}
