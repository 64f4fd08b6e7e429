package expr

import (
	"lancegate/internal/sqlerr"
	"lancegate/internal/tabledef"
)

// NextValue returns the default of a column with a sequence.
func NextValue(column tabledef.Column) *Node {
	t := TypeOf(column)
	return (&Function{Name: "nextval", Result: t, Volatile: true, Body: func(env *Env, _ []value) (value, error) {
		n, err := env.Session.NextValue(column.Sequence.ID)
		if v, outOfRange := integerOf(t, n, true); err != nil || outOfRange == nil {
			return v, err
		}
		return value{}, sqlerr.New(sqlerr.SequenceGeneratorLimitExceeded, "the sequence of column %q has reached the largest %s", column.Name, t)
	}}).Apply()
}
