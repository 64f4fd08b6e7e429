package table

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/google/uuid"
	"google.golang.org/protobuf/proto"

	"lancegate/internal/parallel"
	"lancegate/internal/sqlerr"
	"lancegate/internal/store"
	"lancegate/lancefmt/internal/pb"
)

const (
	commitAttempts = 100
	maxBackoff     = 100 * time.Millisecond
	writesAtOnce   = 16
)

// errLostRace means that another writer took the version number.
var errLostRace = errors.New("another writer committed first")

// change builds the next version in place, and returns its operation.
type change func(next *contents, head *Snapshot) (*pb.Transaction, error)

// Check reports a conflict that Commit would meet now, and makes the draft's files durable.
func (d *Draft) Check(ctx context.Context) error {
	if err := d.finishRows(ctx); err != nil {
		return err
	}
	_, err := d.rebase(ctx)
	return err
}

// Commit publishes the rows as one version and then the index changes as another, because a Lance
// transaction names a single operation. Each is atomic and durable.
func (d *Draft) Commit(ctx context.Context) error {
	if err := d.finishRows(ctx); err != nil {
		return err
	}
	hasRows := d.defines || d.isAltered || d.Reconfigures || d.changesRows()
	if hasRows {
		rows := func(next *contents, head *Snapshot) (*pb.Transaction, error) {
			operation, err := d.applyRows(ctx, next, head)
			return d.finishColumns(next, operation), err
		}
		if err := d.commit(ctx, rows, func() {
			d.fragments = slices.DeleteFunc(d.fragments, func(f stagedFragment) bool { return f.liveRows() > 0 })
			d.deletions, d.defines, d.indexesOwnRows, d.alteration = nil, false, false, alteration{}
		}); err != nil {
			return err
		}
	}
	if len(d.added)+len(d.removed) == 0 {
		return nil
	}
	err := d.commit(ctx, d.applyIndexes, func() {
		for _, index := range d.added {
			d.indexFolders = slices.DeleteFunc(d.indexFolders, func(folder string) bool { return folder == index.Folder })
		}
		d.added, d.removed = nil, nil
	})
	if err != nil && hasRows {
		// Under any other code, a client might run the transaction again.
		return sqlerr.New(sqlerr.TransactionResolutionUnknown, "the rows were committed, but the change of indexes failed: %v", err)
	}
	return err
}

func (d *Draft) changesRows() bool {
	return len(d.deletions) > 0 || slices.ContainsFunc(d.fragments, func(f stagedFragment) bool { return f.liveRows() > 0 })
}

// commit calls disown once a version may list the change's files, which Abort must then spare.
func (d *Draft) commit(ctx context.Context, apply change, disown func()) error {
	// Without the lock, a rename could put another table in the folder between the check and the manifest.
	unlock, err := store.Lock(ctx, d.table.Lake, d.table.Folder, false)
	if err != nil {
		return err
	}
	defer unlock()
	for attempt := range commitAttempts {
		head, err := d.rebase(ctx)
		if err != nil {
			return err
		}
		next, name := successor(head)
		operation, err := apply(&next, head)
		if err != nil {
			return err
		}
		// From here on a cancelled statement must still learn its outcome.
		err = d.publish(context.WithoutCancel(ctx), next, name, operation)
		if err == nil {
			disown()
			d.base, err = newSnapshot(d.table, next, name, store.Identity{})
			return err
		} else if sqlerr.Is(err, sqlerr.TransactionResolutionUnknown) {
			disown()
		}
		if !errors.Is(err, errLostRace) {
			return err
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(rand.N(min(time.Millisecond<<min(attempt, 10), maxBackoff))):
		}
	}
	return conflict("other writers came first %d times", commitAttempts)
}

// rebase returns the newest version, or nil if there is none, once the draft is known to fit it and its files are in the lake.
func (d *Draft) rebase(ctx context.Context) (*Snapshot, error) {
	head, err := d.table.Latest(ctx)
	if err != nil && !errors.Is(err, ErrNoTable) {
		return nil, err
	}
	if err := d.checkRebase(ctx, head); err != nil {
		return nil, err
	}
	for _, fragment := range d.fragments {
		if fragment.isHeld() {
			continue
		} else if _, err := d.table.Lake.Stat(ctx, d.dataKey(fragment.path())); errors.Is(err, fs.ErrNotExist) {
			return nil, errFilesRemoved()
		} else if err != nil {
			return nil, err
		}
	}
	return head, d.persist(ctx)
}

// publish writes the transaction file, and then the manifest if its name is still free.
func (d *Draft) publish(ctx context.Context, next contents, name versionName, operation *pb.Transaction) error {
	lake, folder := d.table.Lake, d.table.Folder
	operation.ReadVersion, operation.Uuid = name.version-1, uuid.NewString()
	next.manifest.TransactionFile = fmt.Sprintf("%d-%s.txn", operation.GetReadVersion(), operation.GetUuid())
	transactionKey, manifestKey := folder+"/_transactions/"+next.manifest.GetTransactionFile(), folder+"/_versions/"+name.String()
	transaction, err := proto.Marshal(operation)
	if err != nil {
		return err
	}
	// Older Lance releases read only the file. A Lance 15 writer on S3 can hang if it must fetch many such files.
	next.transaction = operation
	manifest, err := next.encode()
	if err != nil {
		return err
	}
	files, err := d.deletionFiles(next)
	if err != nil {
		return err
	}
	files[transactionKey] = transaction
	defer func() {
		if err != nil && !sqlerr.Is(err, sqlerr.TransactionResolutionUnknown) {
			for key := range files {
				_ = lake.Remove(ctx, key) // a failure only leaves garbage
			}
		}
	}()
	if err = writeEach(ctx, lake, files); err != nil {
		return err
	}
	if err = lake.PutIfAbsent(ctx, manifestKey, manifest); err != nil {
		err = d.settle(ctx, manifestKey, manifest, err)
	} else if err = d.confirm(ctx, name.version, operation); errors.Is(err, errLostRace) {
		_ = lake.Remove(ctx, manifestKey) // it sits in a gap, below the head
	}
	if err == nil {
		// Official readers start from this hint. It is only a hint, so failing to write it is harmless.
		_ = lake.Replace(ctx, folder+"/_versions/latest_version_hint.json", fmt.Appendf(nil, `{"version":%d}`, name.version))
	}
	return err
}

// writeEach writes several objects at a time, since each waits for a sync or a reply.
// A failure cancels none of the others, which could then land after they were cleaned up.
func writeEach(ctx context.Context, lake store.Store, objects map[string][]byte) error {
	keys := slices.Collect(maps.Keys(objects))
	return parallel.Requests(ctx, len(keys), writesAtOnce, func(_ context.Context, i int) error { return store.WriteAll(ctx, lake, keys[i], objects[keys[i]]) })
}

func unknownOutcome(cause error) error {
	return sqlerr.New(sqlerr.TransactionResolutionUnknown, "the commit may or may not have landed: %v", cause).
		WithHint("Look at the table before running the transaction again.")
}

// unlessRefused reports a failure of the store in the midst of a change, which may have taken effect. err may be nil.
func unlessRefused(err error) error {
	if !store.MayHaveLanded(err) {
		return err
	}
	return unknownOutcome(err)
}

// settle looks at what landed after a failed put, before anything is retried or deleted.
func (d *Draft) settle(ctx context.Context, key string, manifest []byte, failure error) error {
	landed, err := store.ReadAll(ctx, d.table.Lake, key)
	taken := errors.Is(failure, fs.ErrExist)
	switch {
	case err == nil && slices.Equal(landed, manifest) && taken:
		return nil // a store's own retry met its first attempt
	case err == nil && slices.Equal(landed, manifest):
		return unknownOutcome(fmt.Errorf("it is visible but may not be durable: %w", failure))
	case err == nil, taken && errors.Is(err, fs.ErrNotExist):
		return errLostRace
	case errors.Is(err, fs.ErrNotExist):
		return failure
	}
	return unknownOutcome(failure)
}

// confirm checks that a manifest is the head or an ancestor of it. If rivals committed twice and a
// cleanup freed the first number while we stalled, ours went into that gap and nobody will see it.
func (d *Draft) confirm(ctx context.Context, version uint64, operation *pb.Transaction) error {
	head, _, err := d.table.head(ctx)
	if err != nil {
		return unknownOutcome(err)
	} else if head.version == version {
		return nil
	}
	following, err := d.table.Version(ctx, version+1)
	if sqlerr.Is(err, sqlerr.UndefinedObject) {
		following, err = d.table.Latest(ctx)
	}
	if err != nil {
		return unknownOutcome(err)
	}
	isRestore := operation.GetRestore() != nil // which leaves no mark of its own
	if !isRestore && following.reflects(operation) && (operation.GetDelete() == nil || d.areDeletedIn(ctx, following)) {
		return nil
	}
	// The change is missing from a later version: either that never saw it, or undid it at once.
	rival, err := following.readTransaction(ctx)
	if err == nil && following.Version() == version+1 && rival.GetAppend() != nil && !isRestore {
		return errLostRace
	}
	named, looking := d.table.namedVersions(ctx)
	if _, err := d.table.Version(ctx, version-1); err == nil && looking == nil && !named[version-1] || version == 1 {
		return nil // a cleanup goes oldest first and spares only named versions, so there was no gap
	}
	return unknownOutcome(errors.New("later versions do not hold its changes"))
}

// reflects reports whether the snapshot holds what an operation of ours added, and lacks what it removed.
func (s *Snapshot) reflects(operation *pb.Transaction) bool {
	lists := func(entry *pb.IndexEntry) bool {
		return slices.ContainsFunc(s.indexes, func(e *pb.IndexEntry) bool { return proto.Equal(e.GetUuid(), entry.GetUuid()) })
	}
	if change := operation.GetCreateIndex(); change != nil {
		return !slices.ContainsFunc(change.GetRemoved(), lists) && (len(change.GetAdded()) == 0 || lists(change.GetAdded()[0]))
	}
	fragments := slices.Concat(operation.GetAppend().GetFragments(), operation.GetOverwrite().GetFragments(), operation.GetUpdate().GetAdded())
	for _, group := range operation.GetRewrite().GetGroups() {
		fragments = append(fragments, group.GetAdded()...)
	}
	return len(fragments) == 0 || slices.ContainsFunc(s.Fragments, func(f *Fragment) bool {
		return slices.ContainsFunc(f.message.GetFiles(), func(data *pb.DataFile) bool {
			return data.GetPath() == fragments[0].GetFiles()[0].GetPath()
		})
	})
}
