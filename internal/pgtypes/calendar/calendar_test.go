package calendar

import (
	"math/rand/v2"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func TestAgreesWithTheStandardLibrary(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 20000 {
		reach := int64(1) << random.IntN(33)
		days := random.Int64N(2*reach) - reach
		want := time.Unix(days*86400, 0).UTC()
		wantYear, wantWeek := want.ISOWeek()
		year, month, day := Date(days)
		isoYear, week := ISOWeek(days)
		require.Equal(t,
			[]int{want.Year(), int(want.Month()), want.Day(), int(want.Weekday()), want.YearDay(), wantYear, wantWeek},
			[]int{int(year), int(month), int(day), int(Weekday(days)), int(YearDay(days)), int(isoYear), int(week)})
		require.Equal(t, days, Days(year, month, day))
		require.Equal(t, days, ISOWeekStart(isoYear, week)+ISOWeekday(days)-1)
	}
}
