package hudi

import (
	"context"
	"errors"
	"io/fs"
	"slices"
	"strings"
	"time"

	"lancegate/internal/source/hudi/internal/timeline"
	"lancegate/internal/sqlerr"
	"lancegate/internal/store"
)

// Hudi leaves it to a lock to keep completion times in the order in which commits become visible, and a job that
// polls relies on that order. Gateways share no lock. Instead a commit first stores its metadata in claimsFolder,
// under the cursor of the commit before it, and only one can do that. Whoever finds the name taken publishes the
// winner's instant before it tries again. So no instant is ever published below one that a reader has seen.
const (
	claimsFolder = ".lancegate"
	// firstClaim is the name of the first commit's claim, and folderClaim that by which a new table takes its folder.
	firstClaim  = "0"
	folderClaim = "created"
)

func (s *state) claimKey(name string) string { return s.metaKey(claimsFolder + "/" + name) }

// head returns the cursor of the newest commit, or firstClaim.
func (s *state) head() string {
	if len(s.commits) == 0 {
		return firstClaim
	}
	return s.commits[len(s.commits)-1].Cursor
}

// checkOurs holds the timeline to the chain of claims, and its newest commit to its signature.
func (s *state) checkOurs(ctx context.Context) error {
	const hint = "Write it with the engine that made it, or copy its rows with CREATE TABLE ... USING hudi AS SELECT."
	if s.config.properties[creatorKey] == "" {
		return sqlerr.Unsupported("writing to Hudi table %q, which another engine made, is not supported", s.Name.Table).WithHint(hint)
	}
	claims, err := s.Lake.List(store.Fresh(ctx), s.metaKey(claimsFolder))
	isOurs, previous := s.config.version == firstCompletionVersion && !s.timeline.HasOtherActions, firstClaim
	for _, commit := range s.commits {
		_, isClaimed := slices.BinarySearchFunc(claims, previous, func(e store.Entry, name string) int { return strings.Compare(e.Name, name) })
		isOurs, previous = isOurs && isClaimed, commit.Cursor
	}
	if last := len(s.commits) - 1; last >= 0 && isOurs && err == nil {
		var m *timeline.Metadata
		if m, err = s.timeline.Metadata(ctx, s.commits[last]); err == nil {
			isOurs = m.Signature == s.commits[last].File
		}
	}
	if err == nil && !isOurs {
		return sqlerr.Unsupported("writing to Hudi table %q is not supported, because another engine has committed to it", s.Name.Table).
			WithDetail("Lancegate does not share the locks of other Hudi writers.").WithHint(hint)
	}
	return err
}

// instantAfter returns the present as an instant, or the one just after another if that is no earlier.
func instantAfter(other string) string {
	return max(formatInstant(time.Now().UTC()), formatInstant(parseInstant(other, time.UTC).Add(time.Millisecond)))
}

func errConcurrent(table, what string) error {
	return sqlerr.New(sqlerr.SerializationFailure, "could not serialize access due to a concurrent change: table %q %s", table, what).WithHint("Run the transaction again.")
}

// claimFolder keeps two new tables of one name from mixing their files.
func (c *Change) claimFolder(ctx context.Context) error {
	if !c.isNew || c.ownsFolder {
		return nil
	}
	err := c.described.Lake.PutIfAbsent(ctx, c.described.claimKey(folderClaim), nil)
	if errors.Is(err, fs.ErrExist) {
		return errConcurrent(c.described.Name.Table, "is being made by another")
	}
	c.ownsFolder = err == nil
	return err
}

func (c *Change) instantKey(suffix string) string {
	return c.described.timeline.Active + "/" + c.instant + suffix
}

const requestedSuffix, inflightSuffix = ".commit.requested", ".inflight"

// takeInstant announces the write under a requested time of its own.
func (c *Change) takeInstant(ctx context.Context) error {
	if c.instant != "" {
		return nil
	} else if err := c.claimFolder(ctx); err != nil {
		return err
	}
	now, err := c.current(ctx)
	if err != nil {
		return err
	}
	for c.instant, err = now.head(), fs.ErrExist; errors.Is(err, fs.ErrExist); {
		c.instant = instantAfter(c.instant)
		err = now.Lake.PutIfAbsent(ctx, c.instantKey(requestedSuffix), nil)
	}
	if err != nil {
		c.instant = "" // which may be another's
		return err
	}
	return now.Lake.Replace(ctx, c.instantKey(inflightSuffix), nil) // the requested file is what must outlast a crash
}

func (c *Change) dropInstant(ctx context.Context) (err error) {
	for _, suffix := range []string{inflightSuffix, requestedSuffix} {
		if err == nil {
			err = c.described.Lake.Remove(ctx, c.instantKey(suffix))
		}
	}
	c.instant = ""
	return err
}

// current returns the table as it stands, unless the change can no longer be committed to it.
func (c *Change) current(ctx context.Context) (*Source, error) {
	ours := c.described
	if c.isNew {
		return ours, nil
	}
	now, err := ours.Open(store.Fresh(ctx))
	switch {
	case err != nil:
		return nil, err
	case now == nil || now.config.properties[creatorKey] != ours.config.properties[creatorKey]:
		return nil, errConcurrent(ours.Name.Table, "was dropped or renamed")
	case now.config.mode != c.began && now.config.mode != ours.config.mode:
		return nil, errConcurrent(ours.Name.Table, "has another "+modeKey+" now")
	case len(now.commits) > 0 && ours.config.mode&^now.config.mode != 0 && ours.config.mode != c.began:
		return nil, errWidened(now.config.mode, ours.config.mode)
	case slices.ContainsFunc(c.files, func(f writtenFile) bool { return now.config.mode != c.began && now.config.mode&^f.mode != 0 }):
		return nil, errConcurrent(ours.Name.Table, "has another "+modeKey+" now")
	}
	return now, now.checkOurs(ctx)
}

// Check writes out the rows, and reports a conflict that Commit would meet now.
func (c *Change) Check(ctx context.Context) error {
	if err := c.claimFolder(ctx); err != nil {
		return err
	} else if err := c.flush(ctx); err != nil {
		return err
	}
	_, err := c.current(ctx)
	return err
}

// Commit follows Check. A new table appears with its rows, because its properties are written last.
func (c *Change) Commit(ctx context.Context) error {
	at := c.described
	unlock, err := store.Lock(ctx, at.Lake, at.Folder, !c.isNew && at.config.mode != c.began)
	if err != nil {
		return err
	}
	defer unlock()
	now, err := c.current(ctx)
	if err != nil {
		return err
	} else if at.config.mode == c.began || c.isNew {
		return c.finish(ctx, now)
	} else if err := at.Lake.Put(ctx, at.metaKey(propertiesFile), at.config.encode()); err != nil {
		return unlessRefused(err)
	} else if err := c.finish(ctx, now); err != nil {
		return sqlerr.New(sqlerr.TransactionResolutionUnknown, "the table has its new %s, but its rows may not have landed: %v", modeKey, err)
	}
	return nil
}

func (c *Change) finish(ctx context.Context, now *Source) (err error) {
	at := c.described
	if c.files != nil {
		err = c.complete(ctx, now)
	} else if c.instant != "" {
		err = c.dropInstant(ctx)
	}
	if err != nil || !c.isNew {
		return err
	} else if folders := at.Lake.Folders(); folders != nil {
		err = folders.Make(ctx, at.timeline.Active) // which Hudi's readers expect even of an empty table
	}
	if err != nil {
		return err
	}
	c.isDecided = true
	return errUnknown(at.Lake.PutIfAbsent(context.WithoutCancel(ctx), at.metaKey(propertiesFile), at.config.encode()))
}

func unlessRefused(err error) error {
	if store.MayHaveLanded(err) {
		return errUnknown(err)
	}
	return err
}

func errUnknown(err error) error {
	if err == nil {
		return nil
	}
	return sqlerr.New(sqlerr.TransactionResolutionUnknown, "the commit may or may not have landed: %v", err).
		WithHint("If it has, it shows in commits() no later than the table's next write.")
}

// complete claims the place after the newest commit, and publishes the instant.
func (c *Change) complete(ctx context.Context, now *Source) error {
	m := &timeline.Metadata{Schema: c.described.avro}
	for _, f := range c.files {
		m.Writes = append(m.Writes, timeline.Write{Group: f.Group, Name: f.base.name, Rows: f.rows, Bytes: f.bytes})
	}
	for head := now.head(); ; {
		m.Signature = c.instant + "_" + instantAfter(max(head, c.instant)) + ".commit"
		data, err := timeline.EncodeInsert(m)
		if err = errors.Join(err, ctx.Err()); err != nil {
			return err
		}
		if err = now.Lake.PutIfAbsent(context.WithoutCancel(ctx), now.claimKey(head), data); errors.Is(err, fs.ErrExist) {
			if head, err = now.publishClaim(ctx, head); err != nil {
				return err
			}
			continue
		} else if err == nil {
			err = now.publish(context.WithoutCancel(ctx), m.Signature, data)
		}
		if c.isNew {
			return err
		}
		c.isDecided = true
		return errUnknown(err)
	}
}

func (s *state) publish(ctx context.Context, name string, data []byte) error {
	err := s.Lake.PutIfAbsent(ctx, s.timeline.Active+"/"+name, data)
	if errors.Is(err, fs.ErrExist) {
		return store.Settle(ctx, s.Lake, s.timeline.Active)
	}
	return err
}

// publishClaim finishes the commit that follows a cursor, and returns its own.
func (s *state) publishClaim(ctx context.Context, previous string) (cursor string, _ error) {
	data, err := store.ReadAll(store.Fresh(ctx), s.Lake, s.claimKey(previous))
	if err != nil {
		return "", err
	}
	m, err := timeline.ParseMetadata(data)
	if err != nil {
		return "", err
	}
	requested, cursor, _ := strings.Cut(strings.TrimSuffix(m.Signature, ".commit"), "_")
	if !timeline.IsInstant(requested) || !timeline.IsInstant(cursor) || cursor <= previous {
		return "", sqlerr.Corrupt("file %q does not name the next commit", s.claimKey(previous))
	}
	return cursor, s.publish(ctx, m.Signature, data)
}
