package session

import (
	"context"
	"math"
	"slices"
	"time"

	"lancegate/internal/catalog/system"
	"lancegate/internal/plan"
	"lancegate/internal/sqlerr"
	"lancegate/internal/tabledef"
	"lancegate/internal/write"
)

// indexerProcessID is beyond those that connections get.
const indexerProcessID = math.MaxInt32

// Builds says how index builds run.
type Builds struct {
	// MemoryBytes of carried values are held at once; 0 means 512 MB.
	MemoryBytes int
	// NoticeAfter is the time between a build's notices, and before its first.
	NoticeAfter time.Duration
}

var defaultBuilds = Builds{NoticeAfter: 5 * time.Second}

// SetBuilds replaces the defaults. It must come before any session.
func (m *Manager) SetBuilds(builds Builds) { m.builds = builds }

// RefuseWrites makes every transaction read-only, whatever its session sets. It must come before any session.
func (m *Manager) RefuseWrites() {
	m.defaults.refusesWrites = true
	m.defaults, _ = m.defaults.with("default_transaction_read_only", "on") // which is valid
}

// IndexInBackground keeps the lake's vector indexes up to date, starting delay after a write, until stop is called.
// That waits until an unfinished build has removed its files. A manager that refuses writes does nothing.
func (m *Manager) IndexInBackground(ctx context.Context, delay time.Duration) (stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		if !m.defaults.refusesWrites {
			m.indexer.Run(ctx, delay)
		}
	}()
	return func() {
		cancel()
		<-ended
	}
}

// backgroundSite shows the indexer among the sessions while it builds. It has no user, so nobody can interrupt it.
func (m *Manager) backgroundSite(ctx context.Context, table tabledef.Name) context.Context {
	p := &presence{backend: system.Backend{ProcessID: indexerProcessID, Application: "lancegate indexer"}}
	ctx = write.WatchBuilds(ctx, m.tempFolder, m.builds.MemoryBytes, func(build *system.Build) {
		if p.showBuild(build, "CREATE INDEX CONCURRENTLY"); build == nil {
			m.roster.Delete(uint32(indexerProcessID))
		} else {
			m.roster.Store(uint32(indexerProcessID), p)
		}
	})
	return write.BuildingOn(ctx, table)
}

func (p *presence) showBuild(build *system.Build, command string) {
	if build != nil {
		build.Command = command
	}
	p.lock.Lock()
	defer p.lock.Unlock()
	p.backend.Build = build
}

// watchBuilds returns the context for a statement that builds indexes. The session's goroutine writes nothing
// to the client during a build, so the build's own goroutines may.
func (s *Session) watchBuilds(ctx context.Context, command string) context.Context {
	builds, told := s.manager.builds, time.Now()
	return write.WatchBuilds(ctx, s.manager.tempFolder, builds.MemoryBytes, func(build *system.Build) {
		if s.presence.showBuild(build, command); build == nil || time.Since(told) < builds.NoticeAfter {
			return
		}
		if told = time.Now(); build.Total == 0 {
			s.notify(sqlerr.New(sqlerr.SuccessfulCompletion, "index %q: %s", build.Index, build.Phase))
		} else {
			s.notify(sqlerr.New(sqlerr.SuccessfulCompletion, "index %q: %s, %d of %d", build.Index, build.Phase, build.Done, build.Total))
		}
	})
}

// holdIndexer comes before a statement looks at any table. A change of definitions fails if its table gets
// another version first, so the indexer commits none until the transaction ends.
func (s *Session) holdIndexer(ctx context.Context, command any) (err error) {
	var moved []tabledef.Name
	switch command := command.(type) {
	case *plan.Drop:
		moved = command.Names
	case *plan.Rename:
		moved = []tabledef.Name{command.Name}
	case *plan.RenameSchema:
		moved = []tabledef.Name{{Table: command.From}}
	case *plan.AlterTable, *plan.RenameColumn, *plan.Comment, *plan.Truncate, *plan.CreateIndex, *plan.DeclareIndex, *plan.Reindex, *plan.Call:
	case *plan.CreateTable:
		if command.Query != nil {
			return nil // it can have no foreign key, and so changes no other table
		}
	default:
		return nil
	}
	if s.settings.now().isReadOnly() {
		return nil
	} else if s.releaseIndexer == nil {
		s.releaseIndexer, err = s.manager.indexer.Hold(ctx)
	}
	// A build must not write into a folder that goes away. To stop one needlessly does no harm.
	s.manager.indexer.Yield(ctx, func(table tabledef.Name) bool {
		return slices.ContainsFunc(moved, func(name tabledef.Name) bool { return name.Table == table.Table || name.Table == table.Schema })
	})
	return err
}

func (s *Session) letIndexerGo() {
	if s.releaseIndexer != nil {
		s.releaseIndexer()
		s.releaseIndexer = nil
	}
}
