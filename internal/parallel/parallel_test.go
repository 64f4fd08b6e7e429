package parallel

import (
	"context"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"

	"lancegate/internal/sqlerr"
)

func TestRequestsWaitSideBySide(t *testing.T) {
	const atOnce = 50
	var arrived sync.WaitGroup
	arrived.Add(atOnce)
	var done atomic.Int64
	require.NoError(t, Requests(t.Context(), atOnce, atOnce, func(context.Context, int) error {
		arrived.Done()
		arrived.Wait()
		done.Add(1)
		return nil
	}))
	require.EqualValues(t, atOnce, done.Load())
}

func TestAPanicEndsTheOtherRequests(t *testing.T) {
	var started atomic.Int64
	err := Requests(t.Context(), 100, 2, func(ctx context.Context, i int) error {
		if started.Add(1); i == 1 {
			panic("a bug")
		}
		<-ctx.Done()
		return nil
	})
	require.True(t, sqlerr.Is(err, sqlerr.InternalError), err)
	require.LessOrEqual(t, started.Load(), int64(2))
}
