package expr

import (
	"context"
	"time"

	"lancegate/internal/pgtypes"
	"lancegate/internal/tabledef"
)

func addHistory(t table) {
	text, instant := pgtypes.Text, pgtypes.Timestamptz
	addListing(t, "commits", tabledef.History.Commits,
		[]pgtypes.Field{{Name: "cursor", Type: text}, {Name: "commit_time", Type: text}, {Name: "committed_at", Type: instant}, {Name: "operation", Type: text}},
		func(env *Env, c tabledef.Commit) []value {
			if at := c.CommittedAt; c.IsWallClock && !at.IsZero() {
				c.CommittedAt = time.Date(at.Year(), at.Month(), at.Day(), at.Hour(), at.Minute(), at.Second(), at.Nanosecond(), env.ZoneOfTimelines())
			}
			return []value{{Text: c.Cursor}, {Text: c.CommitTime}, recordedTime(c.CommittedAt), textOrNull(c.Operation)}
		})
	addListing(t, "tags", tabledef.History.Tags,
		[]pgtypes.Field{{Name: "name", Type: text}, {Name: "cursor", Type: text}, {Name: "branch", Type: text}, {Name: "updated_at", Type: instant}},
		func(_ *Env, tag tabledef.Tag) []value {
			return []value{{Text: tag.Name}, {Text: tag.Cursor}, textOrNull(tag.Branch), recordedTime(tag.UpdatedAt)}
		})
}

func addListing[T any](t table, name string, list func(tabledef.History, context.Context) ([]T, error), fields []pgtypes.Field, row func(*Env, T) []value) {
	t.add(&Function{
		Name: name, Args: types{pgtypes.Text}, Result: pgtypes.Record, Fields: fields, Volatile: true,
		Expand: func(env *Env, args []value, yield func(value) error) error {
			history, err := env.catalog().History(env.Context, args[0].Text)
			if err != nil {
				return err
			}
			items, err := list(history, env.Context)
			for i := 0; i < len(items) && err == nil; i++ {
				err = yield(pgtypes.RowValue(fields, row(env, items[i])))
			}
			return err
		},
	})
}

func recordedTime(moment time.Time) value {
	if moment.IsZero() || moment.Year() < 1 || moment.Year() > 9999 {
		return pgtypes.Null
	}
	return value{Int: moment.UnixMicro()}
}
