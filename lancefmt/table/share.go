package table

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"

	"lancegate/internal/sqlerr"
	"lancegate/internal/store"
)

// changesOnlyRows reports whether the draft leaves the table's definition and indexes alone.
func (d *Draft) changesOnlyRows() bool {
	return !d.defines && !d.isAltered && !d.Reconfigures && d.mayMerge() && len(d.removed) == 0
}

// mayShare holds for a small change of rows. It has no file in the lake, so a shared version owns all its own.
func (d *Draft) mayShare() bool {
	return d.changesOnlyRows() && !slices.ContainsFunc(d.fragments, func(f stagedFragment) bool { return !f.isHeld() })
}

// commitTogether makes one version of as many drafts as fit the table and each other, and returns the outcome of each.
// The first is never deferred.
func commitTogether(ctx context.Context, drafts []*Draft) []error {
	outcomes := make([]error, len(drafts))
	var overtaken error
	for members := len(drafts) + 1; ; {
		j, err := join(ctx, drafts, outcomes)
		switch {
		case err != nil || len(j.members) == 0:
		case len(j.members) < members:
			members, err = len(j.members), j.Commit(ctx)
			_ = j.Abort(ctx) // a failure only leaves garbage
			if overtaken = err; sqlerr.Is(err, sqlerr.SerializationFailure) {
				continue // another process has overtaken a member, whom the next join leaves out
			}
		default:
			err = overtaken
		}
		for i := range outcomes {
			outcomes[i] = cmp.Or(outcomes[i], err)
		}
		return outcomes
	}
}

// joint is one draft with the changes of several.
type joint struct {
	*Draft

	members []*Draft
	claimed map[[2]uint64]struct{}
	// config is the table's configuration as the members leave it.
	config map[string]string
	// histories holds what the versions since each base mean for a draft on it.
	histories map[store.Identity]error
}

// join gathers the drafts that have no outcome yet on the newest version. Each that does not fit gets an outcome.
func join(ctx context.Context, drafts []*Draft, outcomes []error) (*joint, error) {
	head, err := drafts[0].table.Latest(ctx)
	if errors.Is(err, ErrNoTable) {
		return nil, conflict("the table was dropped")
	} else if err != nil {
		return nil, err
	}
	draft, err := head.Edit()
	if err != nil {
		return nil, err
	}
	j := &joint{Draft: draft, claimed: map[[2]uint64]struct{}{}, config: head.manifest.GetConfig(), histories: map[store.Identity]error{}}
	j.deletions, j.OnRebase, j.Configure = map[uint32]deletion{}, j.rebaseMembers, j.configureMembers
	for i, d := range drafts {
		if outcomes[i] == nil {
			outcomes[i] = j.admit(ctx, d)
		}
	}
	return j, nil
}

// admit adds a draft's changes, or says why not. One that clashes with a member is deferred, and so meets
// that member as a committed rival, if it does commit.
func (j *joint) admit(ctx context.Context, d *Draft) error {
	if err := j.catchUp(ctx, d); err != nil {
		return err
	} else if j.clashesWith(d) {
		return errDeferred
	}
	if d.Configure != nil {
		config := map[string]string{}
		maps.Copy(config, j.config)
		if err := d.Configure(config); err != nil {
			return err
		}
		j.config = config
	}
	if d.Claims != nil {
		for claim := range d.Claims {
			j.claimed[claim] = struct{}{}
		}
	}
	for id, more := range d.deletions {
		j.deletions[id] = deletion{rows: union(j.deletions[id].rows, more.rows), files: more.files}
	}
	j.members, j.fragments = append(j.members, d), append(j.fragments, d.fragments...)
	return nil
}

// catchUp is checkRebase onto the joint's base. Drafts with the same base read the versions between only once.
func (j *joint) catchUp(ctx context.Context, d *Draft) error {
	if d.base.Identity == j.base.Identity {
		return nil
	}
	history, isKnown := j.histories[d.base.Identity]
	if !isKnown {
		history = (&Draft{table: d.table, base: d.base}).checkRebase(ctx, j.base)
		j.histories[d.base.Identity] = history
	}
	if history != nil {
		return history
	}
	return d.moveTo(ctx, j.base)
}

func (j *joint) clashesWith(d *Draft) bool {
	for id, more := range d.deletions {
		if earlier, ok := j.deletions[id]; ok && earlier.rows.Intersects(more.rows) {
			return true
		}
	}
	if d.Claims != nil {
		for claim := range d.Claims {
			if _, isTaken := j.claimed[claim]; isTaken {
				return true
			}
		}
	}
	return false
}

func (j *joint) rebaseMembers(ctx context.Context, _, head *Snapshot) error {
	for _, member := range j.members {
		if err := member.moveTo(ctx, head); err != nil {
			return err
		}
	}
	return nil
}

func (j *joint) configureMembers(config map[string]string) error {
	for _, member := range j.members {
		if member.Configure != nil {
			if err := member.Configure(config); err != nil {
				return err
			}
		}
	}
	return nil
}
