package metastore

import (
	"context"
	"fmt"
	"strings"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	metastoresync "lancegate/metastore_sync"
	"lancegate/sqltests/internal/metastores"
)

// failAt refuses one call of a kind, counted from 1.
func (f *fixture) failAt(kind string, nth int) {
	f.Inject(func(call string) metastores.Fault {
		if call == kind {
			if nth--; nth == 0 {
				return metastores.Refuse
			}
		}
		return metastores.None
	})
}

func batchesOf(items, size int) int { return (items + size - 1) / size }

func fillsBatches(f *fixture) {
	const added, dropped = 301, 26
	folders := numbered("t", added)
	f.parquet(folders...)
	f.push().is("create t +301")
	require.Equal(f.t, batchesOf(added, f.addedAtOnce), f.Calls()[f.addPartitions])
	for _, folder := range folders[:dropped] {
		f.remove(folder)
	}
	f.push(prune).is("update t -26")
	require.Equal(f.t, map[string]int{f.dropPartitions: batchesOf(dropped, f.droppedAtOnce)}, f.Writes())
	require.Len(f.t, f.partitions("t"), added-dropped)
}

// stage makes a push necessary that creates, alters and drops both tables and partitions.
func stage(f *fixture) {
	f.parquet("data/t/p=a", "data/t/p=b", "gone")
	f.define("t", "data/t", "partition_columns: [p]", "id:long", "ok:boolean", "Name:string", "p:string")
	f.push().is("create gone, create t +2")
	f.edit("t", func(t *metastoresync.Table) { t.Parameters["team"] = "ads" })
	f.remove("gone")
	f.remove("data/t/p=b")
	f.parquet("data/t/p=c", "fresh/p=a")
	f.define("t", "data/t", "partition_columns: [p]", "id:long", "Name:string", "p:string")
}

func isDone(f *fixture) {
	f.t.Helper()
	f.Inject(nil)
	require.Equal(f.t, []string{"fresh", "t"}, f.names())
	require.Equal(f.t, "id bigint; name string", columnsOf(f.entry("t").Columns))
	require.Equal(f.t, map[string]string{"a": "data/t/p=a", "c": "data/t/p=c"}, f.partitions("t"))
	require.Len(f.t, f.partitions("fresh"), 1)
	hasParameters(f.t, f.entry("t").Parameters, "team=ads")
	f.isSettled(prune)
}

// healsAfterAnyCall interrupts a push at each of its writes in turn.
func healsAfterAnyCall(outer *fixture) {
	for nth := 1; ; nth++ {
		f := newFixture(outer.t, outer.backend)
		stage(f)
		ctx, interrupt := context.WithCancel(f.t.Context())
		left := nth
		f.Inject(func(call string) metastores.Fault {
			if metastores.IsWrite(call) {
				if left--; left == 0 {
					interrupt()
					return metastores.Refuse
				}
			}
			return metastores.None
		})
		_, err := f.job(prune, serial).Push(ctx)
		interrupt()
		f.Inject(nil)
		require.Zero(f.t, f.push(prune).Count(metastoresync.Fail), "after write %d", nth)
		if isDone(f); err == nil {
			require.Greater(f.t, nth, 7)
			return
		}
		require.ErrorIs(f.t, err, context.Canceled)
	}
}

// outlastsLostReplies has each call throttled first, and then take effect unheard.
func outlastsLostReplies(f *fixture) {
	stage(f)
	seen := map[string]int{}
	f.Inject(func(call string) metastores.Fault {
		seen[call]++
		return []metastores.Fault{metastores.None, metastores.Throttle, metastores.LoseReply}[seen[call]%3]
	})
	report := f.push(prune, serial)
	require.Zero(f.t, report.Count(metastoresync.Fail), "%+v", report.Tables)
	require.Equal(f.t, []metastoresync.Action{metastoresync.Create, metastoresync.Drop, metastoresync.Update},
		[]metastoresync.Action{report.of("fresh").Action, report.of("gone").Action, report.of("t").Action})
	isDone(f)
}

// rival runs some work just after the first listing of tables.
type rival struct {
	metastoresync.Metastore
	work func()
}

func (r rival) Tables(ctx context.Context, database string) ([]metastoresync.Table, error) {
	defer r.work()
	return r.Metastore.Tables(ctx, database)
}

func mergesAfterARival(f *fixture) {
	stage(f)
	f.push(prune, func(j *metastoresync.Job) {
		j.Metastore = rival{f.Metastore, func() {
			f.edit("t", func(t *metastoresync.Table) { t.Parameters["rival"] = "yes" })
			f.edit("gone", func(t *metastoresync.Table) { t.Parameters["lancegate.lake"] = "/another" })
			f.register(hiveTable("fresh", f.t.TempDir()))
		}}
	}).is("fail fresh 42P07, skip gone, update t +1 ~1 -1")
	hasParameters(f.t, f.entry("t").Parameters, "team=ads", "rival=yes")
	require.Equal(f.t, []string{"fresh", "gone", "t"}, f.names())
}

// racesWithItself is a standing job that was started twice.
func racesWithItself(f *fixture) {
	for table := range 4 {
		f.parquet(numbered(fmt.Sprint("t", table), 5)...)
	}
	var (
		runs    errgroup.Group
		reports [2]metastoresync.Report
	)
	for i, job := range []metastoresync.Job{f.job(prune), f.job(prune)} {
		runs.Go(func() (err error) {
			reports[i], err = job.Push(f.t.Context())
			return err
		})
	}
	require.NoError(f.t, runs.Wait())
	require.Zero(f.t, reports[0].Count(metastoresync.Fail)+reports[1].Count(metastoresync.Fail), "%+v", reports)
	f.isSettled()
}

func givesUpOnAnOutage(f *fixture) {
	for i := range 20 {
		f.parquet(fmt.Sprint("t", i))
	}
	f.Inject(func(call string) metastores.Fault {
		if strings.EqualFold(strings.ReplaceAll(call, "_", ""), "createDatabase") || !metastores.IsWrite(call) {
			return metastores.None
		}
		return metastores.Disconnect
	})
	report, err := f.job().Push(f.t.Context())
	require.ErrorIs(f.t, err, metastoresync.ErrUnreachable)
	require.Less(f.t, len(report.Tables), 10)
	require.Equal(f.t, len(report.Tables), report.Count(metastoresync.Fail))
	f.Inject(nil)
	require.Equal(f.t, 20, f.push().Count(metastoresync.Create))
}
